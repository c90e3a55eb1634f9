# CI doesn't build this image. It does test the binary that tools/dist.sh makes.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN GOARCH=$TARGETARCH tools/dist.sh

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/LICENSE /src/dist/stockshard /
USER 65532:65532

# These are not loopback, so serve refuses to start until it is given TLS and
# credentials, or --insecure. See docs/operating/access.md.
ENV STOCKSHARD_LISTEN=:50051 STOCKSHARD_HTTP_LISTEN=:9464
EXPOSE 50051 9464
ENTRYPOINT ["/stockshard"]
CMD ["serve"]
