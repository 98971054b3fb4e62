MODULE := github.com/plugsafe/plugsafe
export PATH := $(PATH):$(CURDIR)/.tools/lint/bin

# The packages that also run on the newest libraries, which test/go.mod asks for.
ON_NEWEST := $(addprefix $(MODULE)/,recover/grpcguard recover/pluginguard recover/tfguard recover/tflintguard recover/internal/repair report/... internal/report/sentry/...)

.PHONY: test hosts lint cross bench stress

# The tests build and run programs, which go test's cache does not see.
test: hosts
	go test -race -count=1 -timeout 30m ./...
	TEST_MODULE=test go -C test test -race -count=1 -timeout 30m -parallel 4 ./... $(ON_NEWEST)

hosts:
	@scripts/install-tools.sh missing-hosts old

lint:
	@command -v golangci-lint >/dev/null || scripts/install-tools.sh lint
	golangci-lint run --build-tags stress ./...
	cd examples && golangci-lint run ./...
	cd test && golangci-lint run ./...

# The second loop builds the packages whose code differs by platform.
cross:
	for os in linux darwin windows; do \
		GOOS=$$os go vet -tags stress ./... && GOOS=$$os go build ./... && GOOS=$$os go -C examples vet ./... && GOOS=$$os go -C test vet ./... || exit 1; \
	done
	for platform in linux/386 linux/arm linux/arm64 freebsd/amd64 solaris/amd64; do \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} go build ./recover/monitor ./cmd/plugsafe/internal/hostrun || exit 1; \
	done

bench: hosts
	cd test && { \
		go test ./bench -run '^$$' -bench 'NoPanic|Panic|RPC|Parse' -benchmem -count 5 && \
		go test $(MODULE)/recover/monitor -run '^$$' -bench . -count 5 && \
		go test ./bench -run '^$$' -bench 'Tflint|Provider|Monitor' -benchtime 100x -timeout 30m && \
		go test ./bench -run '^$$' -bench 'Apply' -benchtime 21x -timeout 30m; \
	} | go run ./bench/ratios

stress:
	go test -tags stress -count=1 -timeout 30m -v ./recover/internal/stress
