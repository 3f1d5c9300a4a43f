version: "2"
run:
  timeout: 30m
  build-tags: [hosts, soak]
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, intrange, misspell, nilerr, nolintlint, unconvert, usestdlibvars]
  settings:
    errcheck:
      # Failing to print is reported by the write that ends the output, or cannot be reported at all.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    nolintlint:
      require-explanation: true
      require-specific: true
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
