package secrets

import (
	"slices"
	"strings"
	"testing"
)

// In these cases, «» surrounds a credential and ‹› what is private as a precaution.
var unmark = strings.NewReplacer("«", "", "»", "", "‹", "", "›", "")

func marked(value string, parts []Part) string {
	for _, part := range slices.Backward(parts) {
		left, right := "‹", "›"
		if part.Credential {
			left, right = "«", "»"
		}
		value = value[:part.start] + left + part.Value + right + value[part.start+len(part.Value):]
	}
	return value
}

var settingCases = []string{
	`MYSQL_PASS=«swordfish»`, `GITHUB_PAT=«abc»`, `PGPASSWORD=«a=b;c d»`, `dbPwd=«1234»`, `PASSWORD_DB=«swordfish»`, `PASSWORD=«/hunter/two»`, `Cookie=«a=b; c=d»`,
	`Authorization=Bearer «hunter2»`, `X-Custom=bearer «hunter2»`, `ANYTHING=‹swordfish›`, `X-Tenant=‹correct horse battery›`, `N=‹48213377›`, `X-Thing=«hunter2-hunter2»`, `X-Team=‹northern-office-2›`,
	`ANYTHING=«Zk8q1LmN0pQr7StUvWx9»`, `BLOB=«/k9Xz1LmN0pQr7StUvWx9+aa==»`, `ODD=‹Xy7=pQ9!zz›`, `TEAM_ID=‹3f2b8c1e-9a4d-4e6f-8b7a-1c2d3e4f5a6b›`,
	`LOG_LEVEL=«glpat-` + `Zk8q1LmN0p-r7StUvWx9»`,
	`DB=Server=db;Password=«hunter2»`, `DB=Data Source=db1,1433;Initial Catalog=shop;User Id=sa;Pwd="«a;b=c»";Encrypt=True;`,
	`DB=Driver={ODBC Driver 18};UID=me;PWD=«x;y»`, `DB=host=db1.example.com port=5432 password='«a b»' dbname=shop`,
	`STORAGE=AccountName=shop;AccountKey=«Zk8q+LmN0pQr==»;Protocol=https`,
	`DATABASE_URL=postgres://me:«p@ss/w#rd»@db:5432/shop2024?sslmode=require`, `DB=me:«hunter2»@tcp(db:3306)/shop`, `R=redis://:«what?ever»@db`,
	`DB=jdbc:sqlserver://db:1433;user=sa;password=«hunter@2»`, `DB=jdbc:mysql://db/shop?user=me@work&password=«a%26b»`,
	`SENTRY_DSN=https://«3f2b8c1e9a4d4e6f8b7a1c2d3e4f5a6b»@sentry.example.com/1`, `HTTPS_PROXY=http://me:«hunter2»@proxy:8080`,
	`url=https://example.com/api/s/«Zk8q1LmN0pQr7StUvWx9»/mcp`, `url=https://example.com/‹hunter2-hunter2›/sse`,
	`url=https://example.com/mcp?k=‹swordfish›&features=docs,issues&apiKey=«abc»#token=«def»`, `url=https://example.com/mcp?‹hunter2›`,
	`url=https://example.com/mcp?c=«%7B%22apiKey%22%3A%22abc%22%7D»`,
	`HEADERS={"Authorization": "Bearer «hunter2»", "Notion-Version": "2022-06-28", "x": {"pin": «1234», "y": "‹swordfish›"}}`,
	`CONFIG={"inner":"«{\"token\":\"abc\"}»","keys":["«one»","«two»"],"args":["--token","«abc»","serve"]}`, `CONFIG={'apiKey': '«abc»', 'debug': True}`,
	`KEYCLOAK_CLIENT_SECRET=«abc»`, `AUTH0_TOKEN=«abc»`, `X-Authorisation=«abc»`, `AUTHOR_PASSWORD=«abc»`, `COSMOS_PRIMARY_KEY=«abc»`,
	`KEYCLOAK_REALM=‹employees›`, `KEYBOARD_LAYOUT=‹german›`, `JIRA_PROJECT_KEY=‹PLATFORM›`, `POSTHOG_PROJECT_KEY=«Zk8q1LmN0pQr7StUvWx9»`,
	`JAVA_OPTS=-Xmx512m -Ddb.password=«hunter2»`, `DB=Server=${secret:host};Password=«hunter2»`,

	`DEBUG=true`, `X=debug`, `X=production`, `X=8080`, `X=30000ms`, `X=10.0.0.1:5432`, `X=/var/lib/app-3f2b8c1e9a4d4e6f8b7a`, `X=C:\Users\me`, `X=~/notes`,
	`X=db.example.com`, `PATH=/usr/bin:/opt/my tools/bin`, `PYTHONPATH=source`, `AWS_REGION=eu-central-1`, `MODEL=llama3:8b`, `DB_USER=service1`, `LANG=en_US.UTF-8`,
	`USE_AUTH=false`, `AUTH_MODE=browser`, `MAX_TOKENS=100000`, `GOOGLE_APPLICATION_CREDENTIALS=/etc/app/key.json`, `TOKEN_URL=https://example.com/oauth2/token`,
	`GIT_AUTHOR_NAME=Build Robot`, `AUTH0_DOMAIN=login.example.com`, `KEYCLOAK_HOSTNAME=sso.example.com`, `OAUTH_DOMAIN=example.com`, `SECRET_NAME=billing`,
	`SSH_KEY=~/.ssh/id_ed25519`, `DB=mongodb://db/?w=majority&authSource=billing&authMechanism=SCRAM-SHA-256`,
	`NODE_OPTIONS=--max-old-space-size=4096 --no-warnings`, `Accept=application/json, text/event-stream`, `User-Agent=Mozilla/5.0 (X11)`,
	`url=http://127.0.0.1:8080/@scope/swagger.v1.json`, `url=http://[::1]:80/a@b`, `Authorization=Bearer ${secret:a}`, `DB=postgres://me:${secret:a}@db/x`, `EMPTY=`,
}

func TestPrivatePartsOfSettings(t *testing.T) {
	for _, line := range settingCases {
		name, want, _ := strings.Cut(line, "=")
		value := unmark.Replace(want)
		if got := marked(value, PrivateParts(name, value)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
}

// The words of each command are separated by |.
var commandCases = []string{
	`--header|Authorization:Bearer «hunter2»`, `--header|Authorization:Bearer|«hunter2»`, `--header=X-Api-Key: «abc»`, `-H|X-Thing:‹swordfish›`, `authorization:«abc»`,
	`--api-key|«abc»|--token=«def»|--db-pass|«-x9!k»|--verbose`, `--thing|‹hunter2›|--other=‹correct-horse›|-p|‹S3cret!›|‹-pS3cret!›`, `serve|«Zk8q1LmN0pQr7StUvWx9»`,
	`run|-e|MYSQL_PASS=«a&b=c»|-e|THING=‹swordfish›|--env=DB=Server=db;Password=«x»|-e|GITHUB_TOKEN|image`, `-u|me:«hunter2»`,
	`-u|root|-p|‹swordfish›`, `-p|@scope/tool|-p|mcp-remote|-p|python|-m|calendar`,
	`--neo4j-password|«swordfish»|--s3-secret=«abc»|--thing=‹swordfish›|amqp://me:«a b»@host`,
	`--config|{"apiKey":"«abc»","port":80}`, `Server=db;Password=«hunter2»`, `postgresql://me:«hunter2»@db/shop`,
	`-c|TOKEN=«abc» exec server --key '«d e»' "$@" && echo Done2day`,

	`-y|@modelcontextprotocol/server-filesystem@2025.8.21|/data|.|~/notes|src`, `-y|@upstash/context7-mcp@latest|--transport|stdio|--port=8080`,
	`--from|git+https://github.com/someone123/tool@3f2b8c1e9a4d4e6f8b7a|mcp-neo4j-cypher|--repository|my-repo2`, `awslabs.s3-tables-mcp-server@latest`,
	`run|-i|--rm|-v|/a:/b|-p|8080:80|--mount|type=bind,src=/a,dst=/b|ghcr.io/github/github-mcp-server:v0.5.0`, `--rm|auth-server:1.2.0`,
	`--browser|firefox|--caps=vision,pdf|--viewport-size|1280x720|--headless|--no-auth|tool`, `-m|my_package.main|dist/index2.js|python3.12`,
	`mcp-remote|https://mcp.example.com/v1/sse|--header|Authorization:${AUTH_HEADER}`, `--token|${secret:a}|--key-file|keys/a.pem`,
}

func TestPrivatePartsOfCommands(t *testing.T) {
	for _, want := range commandCases {
		words := strings.Split(unmark.Replace(want), "|")
		for i, parts := range PrivateArguments(slices.Clone(words)) {
			words[i] = marked(words[i], parts)
		}
		if got := strings.Join(words, "|"); got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

// Whatever is concealed, the source must get exactly what the owner wrote.
func FuzzConcealingLosesNothing(f *testing.F) {
	for _, line := range slices.Concat(settingCases, commandCases) {
		f.Add(unmark.Replace(line))
	}
	f.Fuzz(func(t *testing.T, line string) {
		c := Concealer{Source: "fuzz", InUse: func(name string) bool { return strings.Contains(line, name) }}
		name, value, _ := strings.Cut(line, "=")
		concealed := name + "=" + c.Setting(name, value) + "\n" + strings.Join(c.Arguments(strings.Split(line, "|")), "|")
		got := reference().ReplaceAllStringFunc(concealed, func(match string) string {
			if part, ok := c.found[reference().FindStringSubmatch(match)[1]]; ok {
				return part.Value
			}
			return match
		})
		if want := name + "=" + value + "\n" + line; got != want {
			t.Errorf("%q became %q", want, got)
		}
		for _, name := range c.Names() {
			if err := CheckName(name); err != nil {
				t.Error(err)
			}
		}
		new(Redactor).Learn(line)
	})
}
