.DEFAULT_GOAL := help
.PHONY: help build dist run test test-browser test-faults test-shipping test-matrix test-vitess soak fuzz \
	test-deploy test-upgrade test-backup test-python lint generate check-generated check-breaking bench

# RACE=-race adds the race detector. It is slow, and needs a C compiler.
RACE ?=
# TOPIC names one folder of internal/test, such as queue.
PKGS ?= $(if $(TOPIC),./internal/test/$(TOPIC),./...)
# Tests spend much of their time waiting, so more of them run than a small machine has cores.
PARALLEL ?= 4

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/stockshard
	go build -o bin/stockshard ./cmd/stockshard

dist: ## Build a static binary in dist/, for GOOS and GOARCH
	@tools/dist.sh

run: build ## Serve a sample sale on a private MySQL
	bin/stockshard dev

test: ## Run the tests on a private MySQL, or on STOCKSHARD_TEST_DSN; TOPIC=queue runs one topic
	go run ./internal/test/dbtest/withdb $(if $(RACE),env CGO_ENABLED=1) go test $(RACE) -count=1 -parallel=$(PARALLEL) $(PKGS)

test-browser: ## Test the live page in Chromium, from PATH or STOCKSHARD_CHROMIUM
	go test -tags browser -count=1 -run '^TestBrowser' ./internal/live

test-faults: build ## Check three replicas under each fault and failover, for about three minutes
	go run ./internal/test/fault/soak --short $(ARGS)

soak: build ## The same until 5,000,000 operations and 500 faults, 50 of them failovers; ARGS=--help lists flags
	go run ./internal/test/fault/soak $(ARGS)

test-shipping: ## Test go install, make dist and the Node.js example; needs git and npm
	go test -tags shipping -count=1 -timeout=20m ./internal/test/shipping

test-deploy: build bin/helm bin/prometheus ## Test the Helm chart, the dashboard and the alert rules
	go test -tags deploy -count=1 ./internal/test/deploy

test-upgrade: ## Sell through each earlier release and this one, side by side; needs git's history
	go test -tags upgrade -count=1 -timeout=20m ./internal/test/upgrade ./benchmarks/internal/rig

test-backup: ## Run the commands of docs/operating/backup.md; downloads MySQL's client programs
	go test -tags backup -count=1 ./internal/test/backup

test-python: ## Test the published service config from Python; needs grpcio in python3 or STOCKSHARD_PYTHON
	go test -tags python -count=1 -run '^TestPython' ./internal/test/transport

test-matrix: ## Run test and test-faults on each supported database, or on those in DBS
	go run ./internal/test/dbtest/matrix $(DBS)

test-vitess: bin/vtcombo ## Run the behaviour tests through Vitess, on two shards
	go run ./internal/test/dbtest/withvitess $(ARGS)

fuzz: ## Fuzz each parser for FUZZTIME
	@tools/fuzz.sh

# The linter caches its findings with their paths. In a cache shared with another checkout, those
# name files that may be gone, and it then can't tell which findings are in generated code.
lint: bin/golangci-lint bin/buf ## Lint the Go and proto files
	GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache" bin/golangci-lint run $(PKGS)
	bin/buf lint
	bin/buf format --diff --exit-code

PROTOC := bin/protoc-gen-go bin/protoc-gen-go-grpc bin/protoc-gen-openapiv2

generate: bin/buf $(PROTOC) ## Regenerate Go code and the OpenAPI file from the proto files
	@tools/generated.sh write

check-generated: bin/buf $(PROTOC) ## Fail unless generated code is current
	@tools/generated.sh check

check-breaking: bin/buf ## Fail if the proto files break the last release
	@tools/breaking.sh

bench: build bin/ghz ## Benchmark the real binary; ARGS="run --help" lists cases and flags
	go run ./benchmarks/cmd/bench $(ARGS)

bin/buf bin/golangci-lint bin/helm bin/prometheus: tools/install.sh
	tools/install.sh $(@F)

# Each of these is pinned in a module of its own, which keeps it out of go.mod.
# Go leaves an unchanged program alone, hence the touch.
bin/ghz: tools/ghz/go.mod tools/ghz/go.sum
$(PROTOC): tools/protoc/go.mod tools/protoc/go.sum
bin/vtcombo: tools/vitess/go.mod tools/vitess/go.sum
bin/ghz $(PROTOC) bin/vtcombo:
	go -C $(dir $(filter %/go.mod,$^)) build -o ../../bin/ tool
	@touch $@
