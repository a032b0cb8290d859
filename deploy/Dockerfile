# The mail_service example. From the repository's root:
#   docker build -f deploy/Dockerfile -t crewpool-mail-service:0.2.0 .

FROM rust:1.95.0-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --locked --release --features opentelemetry --package mail_service \
    && cp target/release/mail_service /mail_service

FROM debian:12.11-slim
COPY --from=build /mail_service /usr/local/bin/mail_service
USER 65532:65532
EXPOSE 9464
# No shell in between, so that SIGTERM reaches the service and starts the drain.
ENTRYPOINT ["mail_service", "--listen", "0.0.0.0:9464"]
