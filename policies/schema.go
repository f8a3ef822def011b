package policies

import _ "embed"

//go:generate go run ./internal/schemagen

// Schema is the JSON Schema of a policy file, for editors. Loading a policy checks more than it can.
//
//go:embed policy.schema.json
var Schema string
