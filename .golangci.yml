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
        inventory-knows-no-policy:
          files: ["**/inventory/**", "!$test"]
          deny:
            - pkg: github.com/fleetsweep/fleetsweep/policies
              desc: the inventory only says which clusters there are, and reaches them
        executor-knows-no-product:
          files: ["**/executor/**", "!$test"]
          deny:
            - pkg: github.com/fleetsweep/fleetsweep/policies/builtin
              desc: the executor knows no product
            - pkg: github.com/fleetsweep/fleetsweep/fleet
              desc: the executor works on one member
        executor-is-pure:
          files: ["**/executor/internal/{decide,diagnose,impact,match}/**", "!$test"]
          deny:
            - pkg: github.com/fleetsweep/fleetsweep/executor/internal/act
              desc: deciding and diagnosing only return values
            - {pkg: os, desc: deciding and diagnosing do no I/O}
            - {pkg: io, desc: deciding and diagnosing do no I/O}
            - {pkg: net, desc: deciding and diagnosing do no I/O}
            - {pkg: sync, desc: deciding and diagnosing start no goroutine}
            - {pkg: math/rand, desc: a decision follows from its inputs}
            - {pkg: k8s.io/client-go, desc: deciding and diagnosing do no I/O}
        diagnosis-needs-no-policy:
          files: ["**/executor/internal/{diagnose,impact,snapshot}/**", "!$test"]
          deny:
            - pkg: github.com/fleetsweep/fleetsweep/executor/internal/decide
              desc: these serve deciding, and must work without it
    errcheck:
      exclude-functions:
        - (io.Closer).Close
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(fmt\.Print(f|ln)?|print(ln)?)$
          msg: write to the stream that the command was given
        - pattern: ^kube\.(Writer|Cluster\.Writer)$
          msg: only executor/internal/act writes to a cluster
        - pattern: ^(time\.(Now|Since|Until|After|AfterFunc|Sleep|NewTimer|NewTicker)|kube\.(Reader|Cluster|Sleep)|snapshot\.(Loader|Clusters|Resolve))$
          msg: deciding and diagnosing read no clock and no cluster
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
      - path: ^(executor/internal/act|inventory/kube)/
        text: only executor/internal/act writes
      - path-except: ^executor/internal/(decide|diagnose|impact|match)/
        text: deciding and diagnosing read no clock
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
