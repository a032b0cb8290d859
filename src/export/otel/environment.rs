//! The `OTEL_*` variables that the SDK does not read, or does not check.

use std::env;
use std::time::Duration;

use opentelemetry::Key;
use opentelemetry_otlp::OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT;
use opentelemetry_sdk::Resource;

use super::error::OtlpError;

#[derive(Clone, Copy, Debug)]
pub(super) enum Signal {
    Traces,
    Metrics,
}

impl Signal {
    /// What it sends.
    pub fn items(self) -> &'static str {
        match self {
            Self::Traces => "spans",
            Self::Metrics => "metric points",
        }
    }

    fn in_variables(self) -> &'static str {
        match self {
            Self::Traces => "TRACES",
            Self::Metrics => "METRICS",
        }
    }

    pub fn is_enabled(self) -> bool {
        let is =
            |name: &str, value| variable(name).is_some_and(|it| it.eq_ignore_ascii_case(value));
        !is("OTEL_SDK_DISABLED", "true")
            && !is(&format!("OTEL_{}_EXPORTER", self.in_variables()), "none")
    }

    /// The exporter accepts both of these mistakes, and then delivers nothing.
    pub fn check_variables(self) -> Result<(), OtlpError> {
        if let Some((name, value)) = self.setting("PROTOCOL")
            && !value.eq_ignore_ascii_case("http/protobuf")
        {
            return Err(OtlpError::new(format!(
                "{name} is {value:?}; set it to http/protobuf, usually on port 4318"
            )));
        }
        if let Some((name, value)) = self.setting("ENDPOINT")
            && !value.contains("://")
        {
            return Err(OtlpError::new(format!(
                "{name} has no scheme; write it like http://localhost:4318"
            )));
        }
        Ok(())
    }

    /// The specification has a value that is not a number ignored.
    pub fn timeout(self) -> Duration {
        let millis = self.setting("TIMEOUT").and_then(|(_, value)| value.parse().ok());
        millis.map_or(OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Duration::from_millis)
    }

    /// The first that is set of a setting's variable for this signal and its general one.
    fn setting(self, setting: &str) -> Option<(String, String)> {
        let names = [
            format!("OTEL_EXPORTER_OTLP_{}_{setting}", self.in_variables()),
            format!("OTEL_EXPORTER_OTLP_{setting}"),
        ];
        names.into_iter().find_map(|name| variable(&name).map(|value| (name, value)))
    }
}

/// The specification takes an empty variable as unset.
pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub(super) fn resource(service_name: String) -> Resource {
    let from_env = Resource::builder().build();
    match from_env.get(&Key::new("service.name")) {
        Some(name) if !name.as_str().starts_with("unknown_service") => from_env,
        _ => Resource::builder().with_service_name(service_name).build(),
    }
}
