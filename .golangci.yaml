version: "2"

run:
  tests: true
  build-tags:
    - backup
    - browser
    - deploy
    - python
    - shipping
    - upgrade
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
    - lll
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
        text: exported method \w+\.(Keys|Lane) should have comment

  settings:
    exhaustive:
      default-signifies-exhaustive: true

    nolintlint:
      require-explanation: true
      require-specific: true

    testifylint:
      enable-all: true

    lll:
      line-length: 140
      tab-width: 4

    # Imports run one way. Each rule names the packages of ours that a layer may import.
    depguard:
      rules:
        # These import nothing of ours.
        lowest:
          list-mode: lax
          files:
            - "${base-path}/shard/**"
            - "${base-path}/internal/reason/**"
            - "${base-path}/internal/flight/**"
            - "${base-path}/internal/wait/**"
            - "${base-path}/internal/version/**"
            - "${base-path}/internal/seat/**"
            - "!$test"
          deny:
            - pkg: github.com/stockshard/stockshard
              desc: imports run one way; see "The code" in docs/concepts/design.md

        # The basics know nothing of a sale.
        basics:
          list-mode: lax
          files:
            - "${base-path}/internal/access/**"
            - "${base-path}/internal/ratelimit/**"
            - "${base-path}/internal/redisclient/**"
            - "${base-path}/internal/background/**"
            - "!$test"
          deny:
            - pkg: github.com/stockshard/stockshard
              desc: imports run one way; see "The code" in docs/concepts/design.md
          allow:
            - github.com/stockshard/stockshard/internal/reason
            - github.com/stockshard/stockshard/internal/ratelimit
            - github.com/stockshard/stockshard/internal/redisclient

        # An event's settings know nothing of orders.
        event:
          list-mode: lax
          files:
            - "${base-path}/internal/event/**"
            - "!$test"
          deny:
            - pkg: github.com/stockshard/stockshard
              desc: imports run one way; see "The code" in docs/concepts/design.md
          allow:
            - github.com/stockshard/stockshard/internal/reason
            - github.com/stockshard/stockshard/internal/seat
            - github.com/stockshard/stockshard/shard

        # The rules are pure.
        rules:
          list-mode: lax
          files:
            - "${base-path}/internal/sale/**"
            - "${base-path}/internal/audit/**"
            - "!$test"
          deny:
            - pkg: github.com/stockshard/stockshard
              desc: imports run one way; see "The code" in docs/concepts/design.md
          allow:
            - github.com/stockshard/stockshard/internal/reason
            - github.com/stockshard/stockshard/internal/event
            - github.com/stockshard/stockshard/internal/sale
            - github.com/stockshard/stockshard/internal/seat
            - github.com/stockshard/stockshard/shard

        # The store knows the rules, and nothing that uses it.
        storage:
          list-mode: lax
          files:
            - "${base-path}/internal/store/**"
            - "!$test"
          deny:
            - pkg: github.com/stockshard/stockshard
              desc: imports run one way; see "The code" in docs/concepts/design.md
          allow:
            - github.com/stockshard/stockshard/internal/wait
            - github.com/stockshard/stockshard/internal/reason
            - github.com/stockshard/stockshard/internal/ratelimit
            - github.com/stockshard/stockshard/internal/flight
            - github.com/stockshard/stockshard/internal/event
            - github.com/stockshard/stockshard/internal/sale
            - github.com/stockshard/stockshard/internal/audit
            - github.com/stockshard/stockshard/internal/store
            - github.com/stockshard/stockshard/internal/seat
            - github.com/stockshard/stockshard/shard
            - github.com/stockshard/stockshard/migrations

        # The parts of the services know none of the services.
        parts:
          list-mode: lax
          files:
            - "${base-path}/internal/admission/**"
            - "${base-path}/internal/batch/**"
            - "${base-path}/internal/catalog/**"
            - "${base-path}/internal/feed/**"
            - "${base-path}/internal/metrics/**"
            - "!$test"
          deny:
            - pkg: github.com/stockshard/stockshard
              desc: imports run one way; see "The code" in docs/concepts/design.md
          allow:
            - github.com/stockshard/stockshard/internal/wait
            - github.com/stockshard/stockshard/internal/version
            - github.com/stockshard/stockshard/internal/reason
            - github.com/stockshard/stockshard/internal/ratelimit
            - github.com/stockshard/stockshard/internal/background
            - github.com/stockshard/stockshard/internal/flight
            - github.com/stockshard/stockshard/internal/event
            - github.com/stockshard/stockshard/internal/sale
            - github.com/stockshard/stockshard/internal/store
            - github.com/stockshard/stockshard/internal/metrics

        # The services know neither each other nor Redis.
        services:
          list-mode: lax
          files:
            - "${base-path}/internal/purchase/**"
            - "${base-path}/internal/query/**"
            - "${base-path}/internal/admin/**"
            - "!$test"
          deny:
            - pkg: github.com/stockshard/stockshard
              desc: imports run one way; see "The code" in docs/concepts/design.md
          allow:
            - github.com/stockshard/stockshard/internal/reason
            - github.com/stockshard/stockshard/internal/background
            - github.com/stockshard/stockshard/internal/flight
            - github.com/stockshard/stockshard/internal/event
            - github.com/stockshard/stockshard/internal/sale
            - github.com/stockshard/stockshard/internal/audit
            - github.com/stockshard/stockshard/internal/store
            - github.com/stockshard/stockshard/internal/admission
            - github.com/stockshard/stockshard/internal/batch
            - github.com/stockshard/stockshard/internal/catalog
            - github.com/stockshard/stockshard/internal/feed
            - github.com/stockshard/stockshard/internal/metrics
            - github.com/stockshard/stockshard/internal/seat
            - github.com/stockshard/stockshard/shard

        # What stands in front of the services knows no transport.
        in-front:
          list-mode: lax
          files:
            - "${base-path}/internal/hot/**"
            - "${base-path}/internal/erase/**"
            - "${base-path}/internal/sweep/**"
            - "${base-path}/internal/live/**"
            - "!$test"
          deny:
            - pkg: github.com/stockshard/stockshard
              desc: imports run one way; see "The code" in docs/concepts/design.md
          allow:
            - github.com/stockshard/stockshard/internal/wait
            - github.com/stockshard/stockshard/internal/reason
            - github.com/stockshard/stockshard/internal/redisclient
            - github.com/stockshard/stockshard/internal/background
            - github.com/stockshard/stockshard/internal/flight
            - github.com/stockshard/stockshard/internal/event
            - github.com/stockshard/stockshard/internal/sale
            - github.com/stockshard/stockshard/internal/store
            - github.com/stockshard/stockshard/internal/catalog
            - github.com/stockshard/stockshard/internal/feed
            - github.com/stockshard/stockshard/internal/metrics
            - github.com/stockshard/stockshard/internal/seat
            - github.com/stockshard/stockshard/internal/purchase
            - github.com/stockshard/stockshard/internal/query
            - github.com/stockshard/stockshard/internal/admin

        # The client knows the service only by its API.
        client:
          list-mode: lax
          files:
            - "${base-path}/client/**"
            - "!$test"
          deny:
            - pkg: github.com/stockshard/stockshard
              desc: imports run one way; see "The code" in docs/concepts/design.md
          allow:
            - github.com/stockshard/stockshard/internal/wait
            - github.com/stockshard/stockshard/proto

        # The examples and their tests could be copied into another module.
        examples:
          files:
            - "${base-path}/examples/**"
          deny:
            - pkg: github.com/stockshard/stockshard/internal
              desc: an example uses only public packages

        server:
          files:
            - "${base-path}/server/**"
            - "!$test"
          deny:
            - pkg: github.com/stockshard/stockshard/internal/cli
              desc: only the command line uses internal/cli

        tests-never-ship:
          files:
            - $all
            - "!${base-path}/internal/test/**"
            - "!${base-path}/benchmarks/**"
            - "!$test"
          deny:
            - pkg: github.com/stockshard/stockshard/internal/test
              desc: nothing in internal/test ships

        sql-stays-in-the-store:
          files:
            - $all
            - "!${base-path}/internal/store/**"
            - "!${base-path}/stockshardtest/**"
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

        redis-stays-out-of-the-core:
          files:
            - $all
            - "!${base-path}/internal/redisclient/**"
            - "!${base-path}/internal/hot/**"
            - "!${base-path}/internal/ratelimit/fleet/**"
            - "!${base-path}/internal/cli/localdb/**"
            - "!${base-path}/internal/test/**"
            - "!${base-path}/benchmarks/**"
            - "!$test"
          deny:
            - pkg: github.com/redis
              desc: only hot tickets and fleet-wide rate limits know Redis

        grpc-stays-in-the-transport:
          files:
            - $all
            - "!${base-path}/proto/**"
            - "!${base-path}/server/**"
            - "!${base-path}/client/**"
            - "!${base-path}/cmd/**"
            - "!${base-path}/examples/**"
            - "!${base-path}/internal/cli/**"
            - "!${base-path}/internal/test/**"
            - "!${base-path}/benchmarks/**"
            - "!$test"
          deny:
            - pkg: google.golang.org/grpc
              desc: only the transport and its callers know gRPC
            - pkg: google.golang.org/protobuf
              desc: only the transport and its callers know gRPC
            - pkg: google.golang.org/genproto
              desc: only the transport and its callers know gRPC
            - pkg: github.com/grpc-ecosystem
              desc: only the transport and its callers know gRPC
