# `make help` lists the targets. build, test and demo need only Go and make.

MODULES := verify pramana-mcp traceforge-mcp
SERVERS := pramana-mcp traceforge-mcp

# A command prefix that puts the programs of .tools/ first on PATH.
WITH_TOOLS := TOOLS="$(CURDIR)/.tools" PATH="$(CURDIR)/.tools/env/bin:$$PATH"
PYTHON     := $(WITH_TOOLS) python3

# $(call each,MODULES,COMMAND) runs COMMAND in each module's folder, and stops
# at the first failure.
each = @for module in $(1); do echo "== $$module"; (cd $$module && $(2)) || exit; done

# $(call compile,MODULE,PACKAGES) builds a module's programs into bin/.
compile = CGO_ENABLED=0 go -C $(1) build -trimpath -buildvcs=false \
	-ldflags "-s -w -X main.version=$(shell cat $(1)/VERSION)" -o ../bin/ $(2)

.PHONY: help build test race demo tools lint interop bench fleet platforms samples docs pin check-pin dist

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-10s %s\n", $$1, $$2 }' Makefile

build: ## Build the four programs into bin/
	$(call compile,verify,./cmd/...)
	$(call compile,pramana-mcp,.)
	$(call compile,traceforge-mcp,. ./cmd/...)

test: ## Run the Go tests of the three modules
	@SKIP_LOG=$$(mktemp) && export SKIP_LOG && trap 'rm -f "$$SKIP_LOG"' EXIT && \
	for module in $(MODULES); do echo "== $$module"; go -C $$module test $(TESTFLAGS) ./... || exit; done; \
	if [ -s "$$SKIP_LOG" ]; then echo "== Skipped, for lack of outside data:"; sort -u "$$SKIP_LOG"; fi

race: ## Run them with the race detector (needs a C compiler)
	@# Each process that a test starts would otherwise wait a second before it exits.
	@GORACE=atexit_sleep_ms=0 $(MAKE) --no-print-directory test TESTFLAGS='-race -timeout 30m'

demo: build ## Record an agent, replay it, try a change, and verify the result
	@rm -rf demo-out && mkdir demo-out
	@go -C traceforge-mcp run ./internal/demo -bin "$(CURDIR)/bin" -out "$(CURDIR)/demo-out"
	@go -C pramana-mcp run ./internal/demo -bin "$(CURDIR)/bin" -out "$(CURDIR)/demo-out"

tools: ## Install the linters and outside clients into .tools/ (needs micromamba)
	@.ci/tools

lint: tools ## Check the Go, the Python and the links and install commands in the docs
	$(call each,$(MODULES),go vet -tags 'interop jaeger platforms' ./... && $(WITH_TOOLS) golangci-lint run ./...)
	.tools/env/bin/ruff check
	.tools/env/bin/ruff format --check
	@# Scripts in different folders may share a name, which one run of mypy refuses.
	@for path in .release $$(find $(MODULES) evidence-samples -name '*.py' -not -path '*/testdata/*'); do \
		echo "mypy $$path"; .tools/env/bin/mypy --strict $$path || exit; done
	@$(PYTHON) .release/check_docs.py
	@$(PYTHON) .release/check_links.py

interop: tools ## Test against other people's programs, and install by every route
	@for programs in agents cases clients exporters frameworks models providers released transcripts witness; do .ci/$$programs || exit; done
	$(call each,$(MODULES),$(WITH_TOOLS) go test -tags interop -count=1 -timeout 45m ./internal/interop/...)
	@echo "== .release"
	@$(PYTHON) -m unittest discover --verbose --top-level-directory .release --start-directory .release/tests

bench: tools ## Measure the programs beside their baselines
	@for programs in cases phoenix released transcripts; do .ci/$$programs || exit; done
	$(call each,$(MODULES),$(WITH_TOOLS) go test -exec "$(CURDIR)/.ci/offline" -tags interop \
		-run '^$$' -bench . -benchtime 1x -timeout 120m ./internal/interop/...)

fleet: ## Run a real Collector, three recorders and Jaeger, which are slow to build
	JAEGER=$$(.ci/jaeger) && COLLECTOR=$$(.ci/collector) && export JAEGER COLLECTOR && $(WITH_TOOLS) \
		go -C traceforge-mcp test -tags jaeger -count=1 -timeout 20m -run 'TestJaeger|TestFleet' ./internal/interop/

platforms: ## Run the Windows programs under Wine, and the arm64 ones under qemu
	@.ci/platforms
	$(WITH_TOOLS) go -C traceforge-mcp test -tags platforms -count=1 -timeout 30m ./internal/interop/platforms/

samples: ## Regenerate evidence-samples/
	go -C verify run ./internal/gensamples ../evidence-samples

docs: ## Regenerate the tool references and snapshots
	$(call each,$(SERVERS),UPDATE=1 go test ./...)

pin: ## Point both servers at the last commit that changed verify/
	@$(PYTHON) .release/pin.py update

check-pin: ## Check that each module builds alone, the servers with today's verify
	@$(PYTHON) .release/pin.py check

dist: ## Build a release into dist/: MODULE=name [PLATFORMS="linux/amd64 ..."]
	@$(PYTHON) .release/dist.py $(MODULE) $(PLATFORMS)
