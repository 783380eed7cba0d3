# It pins all programs but Go, and installs them from conda-forge.
INSTALL := internal/lab/install.sh
LAB := $(or $(TFREPLAN_LAB),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tfreplan-lab)
LAB_SETS := current previous more-providers small-providers github-providers terraform-1.5 terraform-1.3
TOOLS := $(LAB)/tools/bin
# The lab's scripts spend much of their time waiting for a token to die.
PARALLEL ?= 6
LAB_TEST := go test -count=1 -timeout=60m -parallel=$(PARALLEL) ./cmd/tfreplan
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

.PHONY: lab build demo test test-quick test-samples test-lab test-all test-hosts test-release test-long test-differential test-promise lint fuzz mutants bench plans dist release

build:
	CGO_ENABLED=0 go build -trimpath -o bin/tfreplan ./cmd/tfreplan

# All that the targets of .ci/run need. Two of those cannot install at once.
lab:
	@$(INSTALL) $(LAB_SETS) hosts tools

demo: build
	@$(INSTALL) current
	@go run ./internal/lab/demo bin/tfreplan

test: test-quick test-samples test-lab

test-quick:
	go test $(QUICK) ./...

test-lab:
	@$(INSTALL) $(LAB_SETS)
	@internal/lab/test.sh $(LAB_TEST) -tags=lab -run=TestLab $(MATRIX)

# A few cases of test-differential and test-promise.
test-samples:
	@$(INSTALL) current previous
	@internal/lab/test.sh go test -count=1 -tags=lab ./internal/lab/differential

# What a release runs: each script on all of its programs, the race detector, and the archives of all platforms.
test-all:
	$(MAKE) test test-hosts test-release QUICK=$(RACE) MATRIX=-matrix

DIFFERENTIAL ?= -cases=1000 -seed=2
test-differential:
	@$(INSTALL) current
	go test -count=1 -timeout=60m -tags=lab -v -run=TestVerdicts ./internal/lab/differential $(DIFFERENTIAL)

# 40 stacks give some 300 cases.
test-promise:
	@$(INSTALL) current previous
	go test -count=1 -timeout=90m -tags=lab -v -run=TestAFinishedPlan ./internal/lab/differential -stacks=40 -seed=2

test-hosts:
	@$(INSTALL) current hosts
	@go mod download
	@internal/lab/test.sh $(LAB_TEST) -tags=hosts -run=TestHosts -exec=$(CURDIR)/internal/lab/isolate.sh $(MATRIX)

test-release: dist
	@$(INSTALL) current
	@internal/lab/test.sh $(LAB_TEST) -tags=release -run=TestRelease $(MATRIX)

# It waits for three real EKS tokens to expire, and so is not part of .ci/run.
test-long:
	@$(INSTALL) current
	@internal/lab/test.sh $(LAB_TEST) -timeout=60m -tags=long -run=TestLong

lint:
	go vet -tags=lab,hosts,release,long ./...
	@$(INSTALL) tools
	GOLANGCI_LINT_CACHE="$(LAB)/lint-cache" $(TOOLS)/golangci-lint run

FUZZTIME ?= 30s
fuzz:
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' . | while IFS=: read -r file name; do \
		go test "$$(dirname "$$file")" -run='^$$' -fuzz="^$${name#func }$$" -fuzztime=$(FUZZTIME) -fuzzminimizetime=20x || exit 1; \
	done

# Gremlins breaks the code in one small way at a time, and counts how often a quick test notices.
# It gives each try a multiple of the tests' own time, so that must not come from the cache.
MUTANTS ?= pkg/drift internal/gate internal/edit internal/run
mutants:
	@failed=0; for package in $(MUTANTS); do \
		GOFLAGS='-short -count=1 -vet=off' go run github.com/go-gremlins/gremlins/cmd/gremlins@v0.6.0 unleash \
			--timeout-coefficient=20 --threshold-efficacy=90 $(MUTANTS_FLAGS) ./$$package || failed=1; \
	done; exit $$failed

bench: build
	@$(INSTALL) current
	@go run ./internal/lab/bench $(BENCH) bin/tfreplan

plans:
	@$(INSTALL) current terraform-1.3
	testdata/plans/make.sh
	testdata/plans/pairs/make.sh

dist:
	@$(INSTALL) tools
	$(TOOLS)/goreleaser release --snapshot --clean

release:
	@$(INSTALL) tools
	$(TOOLS)/goreleaser release --clean
