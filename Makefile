PREFIX ?= /usr/local
MODULE := github.com/awsiamauthenticator/aws-iam-authenticator
BINARY := bin/aws-iam-authenticator$(shell go env GOEXE)
TOOLS := $(CURDIR)/.tools

VERSION ?= $(or $(patsubst v%,%,$(shell git describe --tags --always --dirty 2>/dev/null)),unversioned)
COMMIT ?= $(shell git rev-parse HEAD 2>/dev/null)
DATE ?= $(shell TZ=UTC0 git log -1 --format=%cd --date=format-local:%Y-%m-%dT%H:%M:%SZ 2>/dev/null)
STAMP := $(foreach v,Version=$(VERSION) Commit=$(COMMIT) Date=$(DATE),-X $(MODULE)/internal/buildinfo.$(v))

.PHONY: build install demo test race e2e lint clean

build:
	CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags '-s -w -buildid= $(STAMP)' -o $(BINARY) .

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 0755 $(BINARY) '$(DESTDIR)$(PREFIX)/bin/'

demo:
	@go run ./internal/demo

test:
	go test ./...

race:
	go test -race ./...

# The programs are taken from PATH if all are there, and else from conda-forge.
E2E_PROGRAMS := etcd kube-apiserver kubectl aws moto_server
e2e:
	@export PATH="$(TOOLS)/bin:$$PATH"; for p in $(E2E_PROGRAMS); do command -v $$p >/dev/null || { \
		echo "$$p is missing: installing the test programs into .tools with micromamba"; \
		micromamba create -y -q -p '$(TOOLS)' -c conda-forge kubernetes-server=1.34 kubernetes-client=1.34 etcd awscli=2 moto; exit; }; done
	PATH="$(TOOLS)/bin:$$PATH" go test -tags e2e -count=1 -timeout 40m $(E2EFLAGS) ./internal/e2e

STATICCHECK := honnef.co/go/tools/cmd/staticcheck@v0.8.2
lint:
	@unformatted=$$(gofmt -l *.go $$(ls -d */ | grep -vE '^(bin|dist|vendor)/')); [ -z "$$unformatted" ] || { echo "run gofmt -w on:" $$unformatted; exit 1; }
	for os in linux darwin windows; do GOOS=$$os go vet -tags e2e ./... && GOOS=$$os CGO_ENABLED=0 go build -o /dev/null . || exit; done
	go run $(STATICCHECK) -tags e2e ./...

clean:
	rm -rf bin dist
