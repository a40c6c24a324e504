GO ?= go
BUILD = CGO_ENABLED=0 $(GO) build -buildvcs=auto -ldflags='-s -w'

.PHONY: build run test bench recall crash soak dist image docs shots size clean

# The sandbox needs a Linux build of mull. On Linux that is bin/mull itself.
build:
	$(BUILD) -o bin/mull ./cmd/mull
	@if [ "$$($(GO) env GOOS)" != linux ]; then GOOS=linux $(BUILD) -o bin/mull-guest ./cmd/mull; fi

run: build
	@bin/mull demo

test:
	@GO='$(GO)' scripts/test $(TESTFLAGS)

bench: build
	$(GO) run ./cmd/trial/bench $(FLAGS)

recall: build
	$(GO) run ./cmd/trial/recall -mull bin/mull -data '$(DATA)' -embed '$(EMBED)'

crash: build
	$(GO) run ./cmd/trial/crash $(FLAGS)

soak: build
	$(GO) run ./cmd/trial/soak $(FLAGS)

dist:
	@GO='$(GO)' scripts/dist

image:
	@GO='$(GO)' scripts/image

docs:
	MULL_TEST_UPDATE=1 $(GO) test -count=1 -run Current ./cmd/mull/commands
	MULL_TEST_UPDATE=1 $(GO) test -count=1 -run Current ./cmd/mull
	MULL_TEST_UPDATE=1 $(GO) test -count=1 -run GuideIsCurrent ./bridges

shots:
	$(GO) run ./cmd/trial/shots

size:
	@$(GO) run ./cmd/trial/size

clean:
	rm -rf bin dist
