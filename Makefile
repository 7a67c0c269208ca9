FUZZTIME ?= 30s
SEQUENCES ?= 10000
SERVER_TYPE ?= cx23
LOCATION ?= fsn1

# The linter's cache holds the paths of the checkout that filled it, and excuses generated code by reading those.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache

.PHONY: help build image image-test test scenarios lint deploy-test e2e live bench property fuzz generate

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

# grpcnotrace leaves out gRPC's HTML pages, whose templates make the linker keep every unused method.
build: ## Build bin/hetzner-autoscaler
	CGO_ENABLED=0 go build -tags grpcnotrace -trimpath -o bin/ ./cmd/hetzner-autoscaler

image: ## Build IMAGE=<registry>/<name>:<tag> for amd64 and arm64, and push it
	go run -C tools/image . "$$IMAGE"

image-test: ## Push the image to a registry on loopback, and run its binary; needs user namespaces
	go test -C tools/image -count=1 -timeout 60m .

test: ## Run the tests that need only Go
	go test -race ./...

scenarios: ## Add the tests that are too slow under the race detector: loads, long stories, and every way of deploying
	go test ./test/integration ./internal/config ./cmd/hetzner-autoscaler -slow

lint: ## Run the static checks; needs golangci-lint
	go mod tidy -diff
	go vet -tags e2e,deploy ./...
	golangci-lint run
	cd tools/image && go mod tidy -diff && golangci-lint run
	test -z "$$(gofmt -l intree test/timelapse)"

deploy-test: ## Test the chart and the alert rules; needs helm, promtool and jq
	go test -tags deploy -count=1 ./test/chart

e2e: ## Run a real autoscaler on a real control plane; see docs/contributing.md
	go test -tags e2e -count=1 -parallel 4 -timeout 60m -v ./test/e2e

live: ## Check the simulator's assumptions in the empty project of HCLOUD_TOKEN; costs a few cents
	go build -o bin/live ./test/contract/live
	bin/live -type=$(SERVER_TYPE) -location=$(LOCATION)

bench: ## Measure requests, money, waiting and memory on the simulator
	FULL_LOADS=1 go test -run '^TestSpends|^TestScenario' -timeout 30m -v -bench . -p 1 -parallel 1 ./test/integration ./cmd/... \
		./internal/controller/podcost

property: ## Run many random sequences of calls, faults, reloads and changes of leader
	go test -run TestInvariantsHold -timeout 0 ./test/integration -rapid.checks=$(SEQUENCES)

fuzz: ## Fuzz the parsers
	go test -run '^$$' -fuzz FuzzNodesFlag -fuzztime $(FUZZTIME) ./internal/config
	go test -run '^$$' -fuzz FuzzClusterConfig -fuzztime $(FUZZTIME) ./internal/config
	go test -run '^$$' -fuzz FuzzYAMLConfig -fuzztime $(FUZZTIME) ./internal/config
	go test -run '^$$' -fuzz FuzzProviderID -fuzztime $(FUZZTIME) ./internal/contract/providerid
	go test -run '^$$' -fuzz FuzzCodec -fuzztime $(FUZZTIME) ./internal/sidecar/expander

generate: ## Rewrite the gRPC code and the JSON Schema; needs protoc
	GOBIN=$(CURDIR)/bin go install google.golang.org/protobuf/cmd/protoc-gen-go
	GOBIN=$(CURDIR)/bin go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
	PATH="$(CURDIR)/bin:$$PATH" protoc --go_out=paths=source_relative:. --go-grpc_out=paths=source_relative:. \
		internal/sidecar/externalgrpc/pb/externalgrpc.proto
	go test ./internal/config -run TestSchemaIsCurrent -update
