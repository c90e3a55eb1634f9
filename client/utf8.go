package client

import (
	"fmt"
	"unicode/utf8"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/reflect/protoreflect"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// checkUTF8 refuses a request that can't be encoded. gRPC would report it as INTERNAL, which looks
// like an unknown outcome and names no field.
func checkUTF8(request protoreflect.Message) *Error {
	path, found := findInvalid(protoreflect.ValueOfMessage(request))
	if !found {
		return nil
	}
	const problem = "is not valid UTF-8"
	field := path[len("."):]
	return refusal(codes.InvalidArgument, stockshardv1.ErrorReason_INVALID_FIELD, field+" "+problem, &errdetails.BadRequest{
		FieldViolations: []*errdetails.BadRequest_FieldViolation{{Field: field, Description: problem}},
	})
}

// findInvalid looks for a string that is not UTF-8, and returns its path within value, such as ".items[0].ticket_id".
func findInvalid(value protoreflect.Value) (path string, found bool) {
	switch v := value.Interface().(type) {
	case string:
		return "", !utf8.ValidString(v)
	case protoreflect.Message:
		v.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
			if path, found = findInvalid(value); found {
				path = "." + string(field.Name()) + path
			}
			return !found
		})
	case protoreflect.List:
		for i := range v.Len() {
			if path, found := findInvalid(v.Get(i)); found {
				return fmt.Sprintf("[%d]%s", i, path), true
			}
		}
	case protoreflect.Map:
		v.Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
			found = !utf8.ValidString(key.String()) || !utf8.ValidString(value.String())
			return !found
		})
	}
	return path, found
}
