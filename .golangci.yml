version: "2"
linters:
  default: standard
  enable:
    - misspell
    - unconvert
  exclusions:
    presets:
      - std-error-handling
  settings:
    misspell:
      mode: restricted
formatters:
  enable:
    - gofmt
