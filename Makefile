.DEFAULT_GOAL := help
.PHONY: help build run test lint generate check-generated bench

# The race detector needs cgo, and so a C compiler. RACE=-race insists on it.
RACE ?= $(shell [ "$$(go env CGO_ENABLED)" = 1 ] && command -v $$(go env CC) >/dev/null && echo -race)
PKGS ?= ./...

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/stockshard
	go build -o bin/stockshard ./cmd/stockshard

run: build ## Serve a sample sale on a private MySQL
	bin/stockshard dev

test: ## Run the tests on a private MySQL, or on STOCKSHARD_TEST_DSN
	$(if $(RACE),,@echo "Testing without the race detector, which needs cgo and a C compiler.")
	go run ./internal/dbtest/withdb go test $(RACE) -count=1 $(PKGS)

lint: bin/golangci-lint bin/buf ## Lint the Go and proto files
	bin/golangci-lint run $(PKGS)
	bin/buf lint
	bin/buf format --diff --exit-code

generate: bin/buf bin/protoc-gen-go bin/protoc-gen-go-grpc ## Regenerate Go code from the proto files
	@tools/generated.sh write

check-generated: bin/buf bin/protoc-gen-go bin/protoc-gen-go-grpc ## Fail unless generated code is current
	@tools/generated.sh check

bench: build bin/ghz ## Benchmark the real binary; ARGS="run --help" lists cases and flags
	go run ./benchmarks/cmd/bench $(ARGS)

# Each tool is pinned in a module of its own, which keeps it out of go.mod. Go
# leaves an unchanged program alone, hence the touch.
bin/buf: tools/buf/go.mod tools/buf/go.sum
bin/ghz: tools/ghz/go.mod tools/ghz/go.sum
bin/golangci-lint: tools/lint/go.mod tools/lint/go.sum
bin/protoc-gen-go bin/protoc-gen-go-grpc: tools/protoc/go.mod tools/protoc/go.sum
bin/buf bin/ghz bin/golangci-lint bin/protoc-gen-go bin/protoc-gen-go-grpc:
	go -C $(dir $(filter %/go.mod,$^)) build -o ../../bin/ tool
	@touch $@
