openapi: 3.2.0
x-file: &file {type: string, format: binary}
x-ticket: &ticket {$ref: "#/components/schemas/Ticket"}
paths:
  /tickets:
    post: {operationId: create, requestBody: {required: true, content: {application/json: {schema: *ticket}, application/xml: {schema: *ticket}}}}
    patch: {operationId: change, requestBody: {required: true, content: {application/json: {schema: *ticket}}}}
    query: {operationId: find, requestBody: {content: {application/json: {schema: {type: object}}}}}
    additionalOperations:
      COPY: {operationId: copy}
      CONNECT: {operationId: tunnel}
      "GET /other": {operationId: smuggle}
    GET:
      operationId: list
      parameters:
        - {name: token, in: query, required: true, schema: {type: string}}
        - {name: api-version, in: query, required: true, schema: {type: string, default: "2024-01"}}
        - {name: Accept, in: header, required: true, schema: {type: string, default: "application/vnd.app+json;version=2"}}
        - {name: min, in: query, schema: {type: number, maximum: 1e30}}
        - {name: ids, in: query, schema: {type: array, items: {type: integer}}}
        - {name: Sent, in: query, schema: {type: string}}
        - {name: Sent<, in: query, schema: {type: string}}
        - {name: Sent>, in: query, schema: {type: string}}
        - {name: 名称, in: query, schema: {type: string}}
        - {name: 年龄, in: query, schema: {type: string}}
  /whole:
    get:
      operationId: wholeQuery
      parameters: [{name: filter, in: querystring, content: {application/x-www-form-urlencoded: {schema: {type: object}}}}]
  /ghost:
    post:
      operationId: ghost
      requestBody:
        required: true
        content: {application/json: {schema: {required: [kind], additionalProperties: false, properties: {extra: {$ref: "#/nowhere"}}}}}
  /swarm:
    post:
      operationId: join
      requestBody:
        content:
          application/json:
            schema: {properties: {peers: {type: string}, limits: {properties: {size: {type: integer}, unit: {enum: [kB]}}}}}
            example: {peers: [a], zone: b, limits: {size: 1, unit: MB}}
  /form:
    post:
      operationId: form
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {required: [token], properties: {token: {type: string}, owner: {type: string}, size: {type: number}, rules: {type: object}}}
  /attachments:
    post: {operationId: attach, requestBody: {content: {multipart/form-data: {schema: *file}}}}
    put: {operationId: picture, requestBody: {content: {image/png: {schema: *file}, image/jpeg: {schema: *file}}}}
  /import:
    post:
      operationId: import
      requestBody:
        required: true
        content:
          application/json: {schema: {required: [url], properties: {url: {type: string}}}}
          multipart/form-data: {schema: {properties: {archive: *file}}}
          text/csv: {schema: {type: string}}
  /deployment:
    patch:
      operationId: patch
      requestBody:
        content:
          application/json-patch+json: &patch {schema: {type: object}}
          application/merge-patch+json: *patch
          application/strategic-merge-patch+json: *patch
          application/apply-patch+yaml: *patch
  /v1/{+name}: {get: {operationId: getResource, parameters: [{name: name, in: path, schema: {type: string}}]}}
  /v1/{parent=shelves/*}/books: {get: {operationId: listBooks}}
  /v1/admin/{key}: {get: {operationId: admin}}
  /files/{path}: {get: {operationId: getFile, parameters: [{name: path, in: path, x-multi-segment: true}]}}
components:
  schemas:
    Ticket:
      required: [title, state]
      additionalProperties: false
      properties:
        id: {type: integer, readOnly: true}
        title: {type: string}
        state: {type: string, enum: [open, closed], default: open}
        owner: {type: string}
        port: {type: string, format: int-or-string}
        place: {required: [city, street], properties: {city: {type: string}, street: {type: string}}}
