//! What the deployment files must agree on, which no validator of one file can see.

use std::time::Duration;

use crewpool::Pools;
use serde_json::Value;

use crate::files::{alert_rules, items, path, string, text, yaml};

#[test]
fn grace_periods_exceed_the_shutdown_wait() {
    let pools = Pools::from_file(path("deploy/config/pools.toml")).unwrap();
    let wait = pools.get("mail").unwrap().config().await_termination_timeout.unwrap();

    let pod = &yaml("deploy/kubernetes/deployment.yaml")["spec"]["template"]["spec"];
    let service = &yaml("deploy/compose.yaml")["services"]["mail-service"];
    let seconds = |text| Duration::from_secs(string(text).trim_end_matches('s').parse().unwrap());
    let pod_grace = Duration::from_secs(pod["terminationGracePeriodSeconds"].as_u64().unwrap());
    for (grace, arguments) in [
        (pod_grace, &pod["containers"][0]["args"]),
        (seconds(&service["stop_grace_period"]), &service["command"]),
    ] {
        let linger = items(arguments).iter().skip_while(|word| *word != "--linger").nth(1);
        let needed = wait + seconds(linger.expect("--linger"));
        assert!(grace > needed, "{grace:?} does not exceed {needed:?}");
    }
}

#[test]
fn images_are_pinned_ports_bind_to_loopback_and_mounted_files_exist() {
    let compose = yaml("deploy/compose.yaml");
    let dockerfile = text("deploy/Dockerfile");
    let bases = dockerfile.lines().filter_map(|line| line.strip_prefix("FROM "));
    let mut images: Vec<_> = bases.collect();
    for service in compose["services"].as_object().unwrap().values() {
        images.push(string(&service["image"]));
        for port in items(&service["ports"]) {
            assert!(string(port).starts_with("127.0.0.1:"), "{port}");
        }
        for volume in items(&service["volumes"]) {
            let (source, _) = string(volume).split_once(':').unwrap();
            assert!(path("deploy").join(source).exists(), "{volume}");
        }
    }
    for image in images {
        let tag = image.split_once(':').map_or("", |(_, tag)| tag.trim_start_matches('v'));
        assert!(tag.starts_with(|c: char| c.is_ascii_digit()) && tag.contains('.'), "{image}");
    }
}

#[test]
fn grafana_knows_the_scrape_interval() {
    let interval = &yaml("deploy/prometheus/prometheus.yml")["global"]["scrape_interval"];
    let datasource = &yaml("deploy/grafana/datasources.yaml")["datasources"][0];
    assert_eq!(datasource["jsonData"]["timeInterval"].as_str().unwrap(), interval);
}

#[test]
fn the_monitor_and_the_autoscaler_lead_to_the_pods() {
    let [deployment, service, monitor, scaler] =
        ["deployment", "service", "service-monitor", "scaled-object"]
            .map(|name| yaml(&format!("deploy/kubernetes/{name}.yaml")));
    let same =
        |one: &Value, other: &Value| assert!(one == other && !one.is_null(), "{one}, {other}");
    let (pod, port) = (&deployment["spec"]["template"], &service["spec"]["ports"][0]);

    same(&monitor["spec"]["selector"]["matchLabels"], &service["metadata"]["labels"]);
    same(&monitor["spec"]["endpoints"][0]["port"], &port["name"]);
    same(&service["spec"]["selector"], &pod["metadata"]["labels"]);
    same(&port["targetPort"], &pod["spec"]["containers"][0]["ports"][0]["name"]);
    same(&scaler["spec"]["scaleTargetRef"]["name"], &deployment["metadata"]["name"]);

    // A probe of /metrics would render every pool for nothing.
    assert_eq!(pod["spec"]["containers"][0]["readinessProbe"]["httpGet"]["path"], "/health");

    // The operator names the job after the Service.
    let namespace = &yaml("deploy/kustomization.yaml")["namespace"];
    let selector = format!("{{namespace={namespace}, job={}}}", service["metadata"]["name"]);
    assert!(string(&scaler["spec"]["triggers"][0]["metadata"]["query"]).contains(&selector));
}

#[test]
fn every_alert_has_a_runbook_and_a_test_in_which_it_fires() {
    let (runbooks, tests) = (text("docs/runbooks.md"), text("deploy/prometheus/alerts.test.yaml"));
    let sections: Vec<_> = runbooks.lines().filter_map(|line| line.strip_prefix("## ")).collect();
    let rules = alert_rules();
    assert_eq!(sections, rules.iter().map(|rule| string(&rule["alert"])).collect::<Vec<_>>());
    for alert in sections {
        assert!(tests.contains(&format!("{{alertname=\"{alert}\"}}")), "{alert} is not tested");
    }
}
