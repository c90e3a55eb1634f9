package server

import (
	"context"
	"errors"
	"io"
	"math"
	"mime"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/reason"
)

// httpHeaders maps the headers of a call over HTTP to the metadata that they stand for.
var httpHeaders = map[string]string{"Stockshard-Service": serviceHeader, "Stockshard-User": userHeader, "Stockshard-Actor": actorHeader}

var jsonFormat = &runtime.JSONPb{MarshalOptions: protojson.MarshalOptions{UseProtoNames: true, EmitUnpopulated: true}}

// A gateway answers unary calls in JSON. It calls the handlers that gRPC would, through the same interceptors, which the
// library's generated handlers would skip.
type gateway struct {
	*runtime.ServeMux
	server    *Server
	intercept grpc.UnaryServerInterceptor
}

func (s *Server) httpAPI() http.Handler {
	g := &gateway{server: s, intercept: chain(s.unaryInterceptors()), ServeMux: runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, jsonFormat), runtime.WithWriteContentLength(),
		runtime.WithIncomingHeaderMatcher(func(string) (string, bool) { return "", false }), runtime.WithMetadata(metadataOf),
		runtime.WithDisablePathLengthFallback(), runtime.WithDisableHTTPMethodOverride(),
	)}
	for _, service := range s.services() {
		for _, method := range service.Methods {
			path := "/" + service.ServiceName + "/" + method.MethodName
			err := g.HandlePath(http.MethodPost, path, func(w http.ResponseWriter, r *http.Request, _ map[string]string) {
				g.serve(w, r, path, func(ctx context.Context, decode func(any) error) (any, error) {
					return method.Handler(service.impl, ctx, decode, g.intercept)
				})
			})
			if err != nil {
				panic(err) // The paths are those of our own methods.
			}
		}
	}
	return g
}

func metadataOf(_ context.Context, r *http.Request) metadata.MD {
	md := metadata.MD{}
	for name, key := range httpHeaders {
		md.Set(key, r.Header.Values(name)...)
	}
	return md
}

// chain makes one interceptor of several, outermost first.
func chain(interceptors []grpc.UnaryServerInterceptor) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		for _, intercept := range slices.Backward(interceptors) {
			next := handler
			handler = func(ctx context.Context, req any) (any, error) { return intercept(ctx, req, info, next) }
		}
		return handler(ctx, req)
	}
}

// A httpCall stands in for the stream of a gRPC call, and collects its trailer.
type httpCall struct {
	runtime.ServerTransportStream
	method string
}

func (c *httpCall) Method() string { return c.method }

func (g *gateway) serve(w http.ResponseWriter, r *http.Request, method string, handle func(context.Context, func(any) error) (any, error)) {
	body, err := readBody(w, r, method)
	if err != nil {
		g.fail(w, r, err)
		return
	}
	if g.server.draining.Err() != nil || !g.server.httpCalls.TryRLock() {
		g.fail(w, r, errDraining)
		return
	}
	defer g.server.httpCalls.RUnlock()
	ctx, cancel := context.WithCancel(r.Context()) // This also ends the timer of any Grpc-Timeout.
	defer cancel()
	if ctx, err = runtime.AnnotateIncomingContext(ctx, g.ServeMux, r, method); err != nil {
		g.fail(w, r, err)
		return
	}
	call := &httpCall{method: method}
	ctx, end := g.server.traceHTTP(grpc.NewContextWithServerTransportStream(peer.NewContext(ctx, peerOf(r)), call), r, method)
	defer end()

	// A call such as an audit may outlast the port's timeout, so that starts again with the reply.
	conn := http.NewResponseController(w)
	_ = conn.SetWriteDeadline(time.Time{}) // These fail only if the caller has gone.
	resp, err := handle(ctx, func(req any) error { return decodeJSON(body, req.(proto.Message)) })
	_ = conn.SetWriteDeadline(time.Now().Add(g.server.http.WriteTimeout))
	for _, grade := range call.Trailer().Get(gradeTrailer) {
		w.Header().Set(gradeTrailer, grade)
	}
	if err != nil {
		g.fail(w, r, err)
	} else {
		runtime.ForwardResponseMessage(ctx, g.ServeMux, jsonFormat, w, r, resp.(proto.Message))
	}
	_ = conn.Flush()
}

func peerOf(r *http.Request) *peer.Peer {
	addr, _ := netip.ParseAddrPort(r.RemoteAddr) // The listener is TCP.
	p := &peer.Peer{Addr: net.TCPAddrFromAddrPort(addr)}
	if r.TLS != nil {
		p.AuthInfo = credentials.TLSInfo{State: *r.TLS}
	}
	return p
}

// readBody refuses all that a web page could make a browser send, because on loopback everyone is an admin.
func readBody(w http.ResponseWriter, r *http.Request, method string) ([]byte, error) {
	if _, _, basic := r.BasicAuth(); basic {
		return nil, refusal(reason.Errorf(reason.Unauthenticated, `a call takes no Basic credentials; send "Authorization: Bearer TOKEN"`))
	}
	if new(http.CrossOriginProtection).Check(r) != nil {
		return nil, refusal(reason.Errorf(reason.PermissionDenied, "a web page of another origin may not call this port"))
	}
	if media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); media != "application/json" {
		return nil, withStatus(http.StatusUnsupportedMediaType, reason.Invalid("Content-Type", "must be application/json"))
	}
	limit := int64(jsonSwell * maxRequestBytes)
	if methods[method].large {
		limit = jsonSwell * maxLargeRequestBytes
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, withStatus(http.StatusRequestEntityTooLarge, reason.Invalid("body", "is larger than %d MiB", limit>>20))
	}
	if err != nil {
		return nil, refusal(reason.Invalid("body", "could not be read: %v", err))
	}
	return body, nil
}

// jsonSwell is how many times larger a request may be in JSON than in protobuf.
const jsonSwell = 2

func decodeJSON(body []byte, req proto.Message) error {
	if err := protojson.Unmarshal(body, req); err != nil && len(body) > 0 {
		return refusal(reason.Invalid("body", "is not a %s in JSON: %.200v", req.ProtoReflect().Descriptor().Name(), err))
	}
	return nil
}

func refusal(err *reason.Error) error { return newFailure(err).status.Err() }

func withStatus(code int, err *reason.Error) error {
	return &runtime.HTTPStatusError{HTTPStatus: code, Err: refusal(err)}
}

// fail writes an error as a google.rpc.Status.
func (g *gateway) fail(w http.ResponseWriter, r *http.Request, err error) {
	st := status.Convert(err)
	for _, detail := range st.Details() {
		if retry, ok := detail.(*errdetails.RetryInfo); ok {
			w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(retry.GetRetryDelay().AsDuration().Seconds()))))
		}
	}
	switch {
	case st.Code() == codes.FailedPrecondition: // The library's 400 would say that the request is malformed.
		err = &runtime.HTTPStatusError{HTTPStatus: http.StatusConflict, Err: err}
	case st.Code() == codes.ResourceExhausted && len(st.Details()) == 0: // Only a request that is too large has no reason.
		err = &runtime.HTTPStatusError{HTTPStatus: http.StatusRequestEntityTooLarge, Err: err}
	}
	runtime.HTTPError(r.Context(), g.ServeMux, jsonFormat, w, r, err)
}

// onlyPost refuses another verb with 405. The library's 501 would tell the caller that the outcome is unknown.
func onlyPost(api http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /", api)
	return mux
}
