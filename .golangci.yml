version: "2"

run:
  timeout: 15m

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exptostd
    - forbidigo
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - gosec
    - intrange
    - makezero
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
    - zerologlint
  settings:
    depguard:
      rules:
        policies-only-read:
          files: ["**/policies/**", "!$test"]
          deny:
            - pkg: github.com/fleetsweep/fleetsweep/executor
              desc: a policy only reads; the executor writes
        executor-knows-no-product:
          files: ["**/executor/**", "!$test"]
          deny:
            - pkg: github.com/fleetsweep/fleetsweep/policies/builtin
              desc: the executor knows no product
            - pkg: github.com/fleetsweep/fleetsweep/fleet
              desc: the executor works on one member
    errcheck:
      exclude-functions:
        - (io.Closer).Close
    forbidigo:
      forbid:
        - pattern: ^(fmt\.Print(f|ln)?|print(ln)?)$
          msg: write to the stream that the command was given
    gocognit:
      min-complexity: 30
    gosec:
      excludes:
        - G101 # Takes every name with "secret" or "token" in it for a credential.
        - G104 # errcheck does this.
        - G304 # Opening the files that the user names is the job.
        - G703 # The same, found by taint analysis.
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable: [require-error]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests start programs, draw seeded numbers and print.
      - path: (^test/|_test\.go$)
        linters: [forbidigo, gosec, unparam]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/fleetsweep/fleetsweep]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
