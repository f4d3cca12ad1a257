version: "2"
run:
  build-tags: [conformance, realaws]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, misspell, unconvert, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    staticcheck:
      # Messages that repeat CloudFormation's wording keep its capitals and full stops.
      checks: [all, -ST1000, -ST1003, -ST1005, -ST1016, -ST1020, -ST1021, -ST1022]
formatters:
  enable: [gofmt]
