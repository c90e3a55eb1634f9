version: "2"

run:
  tests: true
  build-tags:
    - browser
    - shipping
    - vitess
  allow-parallel-runners: true
  timeout: 10m

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofumpt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/stockshard/stockshard

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - testifylint
    - unconvert
    - unparam
    - usetesting

  exclusions:
    generated: strict
    presets:
      - std-error-handling # Close, Flush, Print and the like
    rules:
      # sale.Command documents these once for all commands.
      - path: internal/sale/
        linters: [revive]
        text: exported method \w+\.(Reservation|Buyer|Lane) should have comment

  settings:
    exhaustive:
      default-signifies-exhaustive: true

    nolintlint:
      require-explanation: true
      require-specific: true

    testifylint:
      enable-all: true

    # Imports run one way: cmd, server, internal, shard. Test-support packages
    # are those whose name ends in "test".
    depguard:
      rules:
        shard:
          files:
            - "${base-path}/shard/**"
            - "!$test"
          deny:
            - pkg: github.com/stockshard/stockshard
              desc: shard is plain arithmetic and imports nothing of ours

        rules-are-pure:
          files:
            - "${base-path}/internal/sale/**"
          deny:
            - pkg: database/sql
              desc: the rules know no SQL
            - pkg: gorm.io
              desc: the rules know no SQL
            - pkg: github.com/go-sql-driver/mysql
              desc: the rules know no SQL
            - pkg: github.com/stockshard/stockshard/internal/store
              desc: the rules know no SQL
            - pkg: google.golang.org/grpc
              desc: the rules know no gRPC
            - pkg: google.golang.org/protobuf
              desc: the rules know no wire format
            - pkg: google.golang.org/genproto
              desc: the rules know no wire format
            - pkg: github.com/stockshard/stockshard/proto
              desc: the rules know no wire format

        internal-is-below-grpc:
          files:
            - "${base-path}/internal/**"
            - "!${base-path}/internal/test/**"
            - "!$test"
          deny:
            - pkg: github.com/stockshard/stockshard/server
              desc: server imports internal, never the reverse
            - pkg: github.com/stockshard/stockshard/client
              desc: only server and client know gRPC
            - pkg: google.golang.org/grpc
              desc: only server and client know gRPC
            - pkg: github.com/grpc-ecosystem
              desc: only server and client know gRPC

        sql-stays-in-the-store:
          files:
            - $all
            - "!${base-path}/internal/store/**"
            - "!${base-path}/internal/cli/localdb/**"
            - "!${base-path}/internal/test/**"
            - "!${base-path}/benchmarks/**"
            - "!$test"
          deny:
            - pkg: database/sql
              desc: only the store knows SQL
            - pkg: gorm.io
              desc: only the store knows SQL
            - pkg: github.com/go-sql-driver/mysql
              desc: only the store knows SQL
