package server

import (
	"net/http"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/danielgtaylor/huma/v2"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
)

const openAPIPath = "/openapi.json"

// newConfig has no page of documentation, which would load scripts from elsewhere.
func newConfig() huma.Config {
	doc := &huma.OpenAPI{
		OpenAPI: "3.1.0", Info: &huma.Info{Title: "vfsmirror", Version: protocol.Version},
		Components: &huma.Components{
			Schemas:         huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer),
			SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
		},
		Security: []map[string][]string{{"token": {}}},
	}
	doc.OnAddOperation = append(doc.OnAddOperation, func(doc *huma.OpenAPI, op *huma.Operation) {
		op.Responses["default"] = &huma.Response{Description: "An error", Content: content(doc, protocol.Failure{})}
	})
	return huma.Config{
		OpenAPI: doc, Formats: huma.DefaultFormats, DefaultFormat: protocol.JSON, RejectUnknownQueryParameters: true,
		Transformers: []huma.Transformer{reshapeError},
	}
}

// reshapeError gives huma's own errors the one shape. Replacing huma.NewError would do so for the whole program.
func reshapeError(_ huma.Context, _ string, body any) (any, error) {
	model, ok := body.(*huma.ErrorModel)
	if !ok {
		return body, nil
	}
	errno, text := syscall.EINVAL, model.Detail
	if model.Status == http.StatusRequestEntityTooLarge {
		errno = syscall.E2BIG
	}
	for _, detail := range model.Errors {
		text += "; " + detail.Location + ": " + detail.Message
	}
	return &protocol.Failure{Problem: protocol.NewError(protocol.Errorf(errno, "%s", text))}, nil
}

// content describes a body as a [protocol.Route] gives it.
func content(doc *huma.OpenAPI, body any) map[string]*huma.MediaType {
	switch body := body.(type) {
	case nil:
		return map[string]*huma.MediaType{}
	case string:
		return map[string]*huma.MediaType{body: {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}}
	}
	return map[string]*huma.MediaType{protocol.JSON: {Schema: doc.Components.Schemas.Schema(reflect.TypeOf(body), true, "")}}
}

// describeSessionRoutes adds the routes that a live.Service answers.
func describeSessionRoutes(doc *huma.OpenAPI) {
	for _, route := range protocol.Routes {
		op := &huma.Operation{
			OperationID: strings.ToLower(route.Method) + "-" + route.Name, Method: route.Method, Summary: route.Summary,
			Path: "/sessions/{session}/" + route.Name, Parameters: parameters(route), Responses: map[string]*huma.Response{},
		}
		if route.Operand != "" {
			op.Path += "/{" + route.Operand + "}"
		}
		if route.Request != nil {
			op.RequestBody = &huma.RequestBody{Content: content(doc, route.Request)}
		}
		status, results := "200", content(doc, route.Result)
		if route.Stream != nil {
			results[protocol.Lines] = content(doc, route.Stream)[protocol.JSON]
		}
		if len(results) == 0 {
			status = "204"
		}
		op.Responses[status] = &huma.Response{Description: "Done", Content: results}
		doc.AddOperation(op)
	}
}

func parameters(route protocol.Route) []*huma.Param {
	text := &huma.Schema{Type: huma.TypeString}
	params := []*huma.Param{{Name: "session", In: "path", Required: true, Schema: text}}
	if route.Operand != "" {
		params = append(params, &huma.Param{Name: route.Operand, In: "path", Required: true, Schema: text})
	}
	if route.Name == "files" {
		params = append(params, &huma.Param{Name: "If-Match", In: "header", Schema: text}, &huma.Param{Name: "If-None-Match", In: "header", Schema: text})
	}
	if route.Name == "files" && route.Method == http.MethodGet {
		params = append(params, &huma.Param{Name: "Range", In: "header", Schema: text})
	}
	for _, name := range slices.Concat(route.Params, protocol.CommonParams) {
		param := protocol.Params[name]
		schema := &huma.Schema{Type: param.Type}
		if param.Repeated {
			schema = &huma.Schema{Type: huma.TypeArray, Items: schema}
		}
		params = append(params, &huma.Param{Name: name, In: "query", Description: param.Doc, Schema: schema})
	}
	return params
}
