# scripts/release runs this, after it has prepared the engine and the model. It publishes nothing.
version: 2
project_name: vantage-mcp

snapshot:
  version_template: "{{ .Env.VERSION }}"

before:
  hooks:
    - go run ./packaging extras build/extras {{ .Env.PYTHON_LICENSE }}

builds:
  - main: ./cmd/vantage-mcp
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64, windows_arm64]
    env: [CGO_ENABLED=0]
    tags: [embed_pyodide, embed_model]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    hooks:
      post: go run ./packaging bundle "{{ .Path }}" build/extras {{ .Version }} {{ .Os }} dist/vantage-mcp_{{ .Version }}_{{ .Os }}_{{ .Arch }}.mcpb

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - LICENSE
      - README.md
      - docs
      - examples
      - src: build/extras/THIRD_PARTY_NOTICES.txt
        strip_parent: true
      - src: build/extras/completions/*
        dst: completions
        strip_parent: true

nfpms:
  - formats: [deb]
    maintainer: The vantage-mcp authors
    description: Safe, cheap access to a 3D application, a memory and any MCP server for AI agents
    license: MIT
    section: utils
    recommends: [git]
    suggests: [blender]
    contents:
      - { src: LICENSE, dst: /usr/share/doc/vantage-mcp/copyright }
      - { src: README.md, dst: /usr/share/doc/vantage-mcp/README.md }
      - { src: docs, dst: /usr/share/doc/vantage-mcp/docs, type: tree }
      - { src: build/extras/THIRD_PARTY_NOTICES.txt, dst: /usr/share/doc/vantage-mcp/THIRD_PARTY_NOTICES.txt }
      - { src: build/extras/completions/vantage-mcp.bash, dst: /usr/share/bash-completion/completions/vantage-mcp }
      - { src: build/extras/completions/vantage-mcp.zsh, dst: /usr/share/zsh/vendor-completions/_vantage-mcp }
      - { src: build/extras/completions/vantage-mcp.fish, dst: /usr/share/fish/vendor_completions.d/vantage-mcp.fish }

checksum:
  name_template: checksums.txt
  extra_files:
    - glob: dist/*.mcpb

changelog:
  disable: true
release:
  disable: true
