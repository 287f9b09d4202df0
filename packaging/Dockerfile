# The hub. From the top of the repository:
#   docker build -f packaging/Dockerfile -t partylinkd-hub .
#   docker run -d --restart unless-stopped --network host --stop-timeout 330 partylinkd-hub
FROM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=
RUN CGO_ENABLED=0 go build -trimpath -tags urfave_cli_no_docs \
	-ldflags "-s -w -X main.releaseVersion=$VERSION" -o /partylinkd ./cmd/partylinkd

FROM scratch
COPY --from=build /partylinkd /partylinkd
USER 65534:65534
EXPOSE 20100 20101
ENTRYPOINT ["/partylinkd", "hub"]
