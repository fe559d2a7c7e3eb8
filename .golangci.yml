version: "2"
run:
  build-tags: [interop, jaeger, platforms]
  allow-parallel-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    # The recorder's layers, lowest first. Each may import only what it lists, and
    # the front doors (cli, answer, mcpserver, httpserver, api) may import any of them.
    depguard:
      rules:
        base:
          files: ["**/traceforge-mcp/internal/base/**", "!$test"]
          list-mode: lax
          deny: &ours
            - {pkg: agent-evidence.example/mcp.git/traceforge-mcp/internal/, desc: it lies in a higher layer (docs/develop/architecture.md)}
          allow:
            - &base agent-evidence.example/mcp.git/traceforge-mcp/internal/base
        event:
          files: ["**/traceforge-mcp/internal/event/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - *base
            - &event agent-evidence.example/mcp.git/traceforge-mcp/internal/event
        provider:
          files: ["**/traceforge-mcp/internal/{chat,provider}/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - *base
            - *event
            - &chat agent-evidence.example/mcp.git/traceforge-mcp/internal/chat
            - &provider agent-evidence.example/mcp.git/traceforge-mcp/internal/provider
        run:
          files: ["**/traceforge-mcp/internal/run/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - *base
            - *event
            - *chat
            - *provider
            - &run agent-evidence.example/mcp.git/traceforge-mcp/internal/run
        ledger:
          files: ["**/traceforge-mcp/internal/ledger/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - *base
            - *event
            - &ledger agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger
        catalog:
          files: ["**/traceforge-mcp/internal/catalog/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - *base
            - *event
            - *chat
            - *provider
            - *run
            - *ledger
            - &catalog agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog
        ingest:
          files: ["**/traceforge-mcp/internal/ingest/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - *base
            - *event
            - *chat
            - *provider
            - *run
            - *ledger
            - *catalog
            - &ingest agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest
        answers:
          files: ["**/traceforge-mcp/internal/{query,compare,forward,witness,handover}/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - *base
            - *event
            - *chat
            - *provider
            - *run
            - *ledger
            - *catalog
            - &query agent-evidence.example/mcp.git/traceforge-mcp/internal/query
            - &compare agent-evidence.example/mcp.git/traceforge-mcp/internal/compare
            - agent-evidence.example/mcp.git/traceforge-mcp/internal/forward
        casefile:
          files: ["**/traceforge-mcp/internal/casefile/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - *base
            - &casefile agent-evidence.example/mcp.git/traceforge-mcp/internal/casefile
        replay:
          files: ["**/traceforge-mcp/internal/{replay,copies}/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - *base
            - *event
            - *chat
            - *provider
            - *run
            - *ledger
            - *catalog
            - *query
            - *compare
            - *casefile
            - &replay agent-evidence.example/mcp.git/traceforge-mcp/internal/replay
            - &gateway agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway
        render:
          files: ["**/traceforge-mcp/internal/render/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - *base
            - *event
            - *chat
            - *provider
            - *run
            - *ledger
            - *catalog
            - *query
            - *compare
            - *replay
            - *gateway
            - &render agent-evidence.example/mcp.git/traceforge-mcp/internal/render
        bbolt:
          files: [$all, "!**/internal/ledger/**", "!**/internal/testutil/**", "!$test"]
          deny: [{pkg: go.etcd.io/bbolt, desc: only the ledger knows how it is kept}]
        verify:
          files: ["**/verify/**", "!$test"]
          deny:
            - {pkg: net/http, desc: the verifier works offline}
            - {pkg: github.com/mark3labs/mcp-go, desc: the verifier is a plain library}
    testifylint:
      disable: [require-error, float-compare]
  exclusions:
    presets: [std-error-handling, common-false-positives]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [agent-evidence.example]
