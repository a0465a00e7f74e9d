package mcp

import (
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/segmentio/encoding/json"
)

// argumentsOf returns the schema of a tool's arguments, and a function that checks and decodes them.
// The SDK's typed tools do the same in six passes and two large buffers, which took a sixth of a write.
func argumentsOf[Args any]() (*jsonschema.Schema, func(data []byte) (Args, error)) {
	schema, err := jsonschema.For[Args](nil)
	if err != nil {
		panic(err) // Args is one of ours
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		panic(err)
	}
	return schema, func(data []byte) (args Args, err error) {
		given := map[string]any{}
		if len(data) > 0 {
			err = json.Unmarshal(data, &given) // the SDK has bounded its depth
		}
		if err == nil {
			err = resolved.Validate(given)
		}
		if err == nil {
			data, err = json.Marshal(given) // which makes an integer of 1.0
		}
		if err == nil {
			err = json.Unmarshal(data, &args)
		}
		if err != nil {
			return args, fmt.Errorf("the arguments: %w", err)
		}
		return args, nil
	}
}
