version: "2"

run:
  build-tags: [lab, hosts, release, long]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    depguard:
      rules:
        public-packages-are-pure:
          files: ["**/pkg/**", "!$test"]
          deny:
            - { pkg: os, desc: "pkg/ starts no process and reads no file or environment" }
            - { pkg: net/http, desc: pkg/ uses no network }
            - { pkg: syscall, desc: pkg/ makes no system calls }
        the-gate-and-the-ledger-stand-apart:
          files: ["**/internal/gate/**", "**/internal/ledger/**", "!$test"]
          deny:
            - { pkg: github.com/tfreplan/tfreplan/internal/edit, desc: the gate checks the editor and shares no code with it }
            - { pkg: github.com/tfreplan/tfreplan/internal/login, desc: the gate checks the editor and shares no code with it }
            - { pkg: github.com/tfreplan/tfreplan/internal/config/eval, desc: the gate evaluates no expression }
            - { pkg: github.com/tfreplan/tfreplan/pkg/drift, desc: the gate compares no plans }
            - { pkg: github.com/tfreplan/tfreplan/pkg/freshness, desc: the gate evaluates no expression }
        only-the-engine-starts-terraform:
          files: ["!**/internal/engine/**", "!**/internal/lab/**", "!$test"]
          deny:
            - { pkg: os/exec, desc: use internal/engine }
            - { pkg: github.com/hashicorp/terraform-exec, desc: use internal/engine }
            - { pkg: github.com/hashicorp/hc-install, desc: use internal/engine }
        the-lab-is-not-in-the-binary:
          files: ["!**/internal/lab/**", "!$test"]
          deny:
            - { pkg: github.com/tfreplan/tfreplan/internal/lab, desc: "the lab is for tests, the demo and benchmarks" }
    errcheck:
      exclude-functions: ["(io.Closer).Close", "(*os.File).Close", "(net.Conn).Close", os.RemoveAll]
    forbidigo:
      forbid:
        - { pattern: '^time\.(Now|Since|Until|Sleep|After)$', msg: pkg/ reads no clock }
        - { pattern: '^fmt\.Print', msg: pkg/ prints nothing }
  # A cached finding has the path of the checkout that it was found in. So nothing here may need to read
  # that file: no code is generated, and no comment silences a linter.
  exclusions:
    generated: disable
    rules:
      - { linters: [forbidigo], path-except: (^|/)pkg/ }
      - { linters: [forbidigo], path: example_test\.go$ }

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tfreplan/tfreplan]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
