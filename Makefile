.DEFAULT_GOAL := help
export CGO_ENABLED := 0
# A cache that checkouts share replays findings under another checkout's paths.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache

MANIFESTS := deploy/kubernetes/server.yaml
FUZZTIME ?= 10s
CLAIMS ?= 5000
SEED ?= 1
# The race detector needs a C compiler.
GO_TEST_UNIT := $(if $(shell command -v cc),CGO_ENABLED=1 go test -race,go test)

.PHONY: help build demo test test-unit test-integration test-kernel bench burst chaos fuzz lint manifests

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/nfs-provisioner
	go build -o bin/ ./cmd/nfs-provisioner

demo: ## Bind a claim and use it over NFS, on a throwaway cluster (needs root or sudo)
	@go build -o bin/ ./test/demo
	@bin/demo

test: test-unit test-integration test-kernel ## Run all three kinds of test

test-unit: ## Run the tests that need no root
	$(GO_TEST_UNIT) ./cmd/... ./internal/... ./pkg/... ./test/chart/...

test-integration: ## Test against real Ganesha and Kubernetes (needs root or sudo); RUN=regexp picks tests
	go test -count=1 -timeout=40m -parallel=4 -run='$(RUN)' ./test/integration/

test-kernel: ## Test size limits on kernel mounts, in a virtual machine (needs root or sudo); RUN=regexp picks tests
	go test -count=1 -timeout=40m -parallel=2 -run='$(RUN)' ./test/kernel/

bench: ## Measure how quickly soft limits act
	go test -p=1 -timeout=30m -run='^$$' -bench=. -benchtime=10x ./test/integration/ ./test/kernel/

burst: ## Bind and delete CLAIMS claims at once, and check each export
	go test -count=1 -timeout=60m -v -run=TestBurst ./test/integration/ -claims=$(CLAIMS) -race-detector=false

chaos: ## Kill the server, Ganesha and the API server during churn, in an order that SEED picks
	go test -count=1 -timeout=60m -v -run=TestRandomKills ./test/integration/ -seed=$(SEED) -rounds=120

fuzz: ## Fuzz each parser for FUZZTIME
	@set -e; grep -rE --include='*_test.go' -o '^func Fuzz\w+' cmd internal pkg | while IFS=': ' read -r file _ name; do \
		go test -run='^$$' -fuzz="^$$name$$" -fuzztime=$(FUZZTIME) "./$$(dirname "$$file")"; done

lint: ## Check the code, the scripts, the chart, and that generated files are current
	go vet ./...
	go mod tidy -diff
	lint=$$(hack/tools.sh lint) && "$$lint/bin/golangci-lint" run ./... && "$$lint/bin/shellcheck" .ci/run hack/*.sh deploy/image/*.sh
	helm=$$(hack/tools.sh helm) && "$$helm/bin/helm" lint --strict deploy/helm
	hack/manifests.sh | diff -u $(MANIFESTS) - || { echo "$(MANIFESTS) is out of date; run 'make manifests'"; exit 1; }

manifests: ## Render deploy/kubernetes from the chart
	hack/manifests.sh >$(MANIFESTS)
