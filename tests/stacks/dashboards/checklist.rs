//! What a dashboard needs in order to import or provision on any Grafana.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::files::{dashboards, items, metrics_in, panels, string};

/// The ids, from Grafana's list, that the dashboards use.
const UNITS: [&str; 4] = ["short", "s", "percentunit", "ops"];

fn faults(dashboard: &Value) -> Vec<String> {
    let mut faults = Vec::new();
    let mut require = |holds: bool, owner: &Value, what: &str| {
        faults.extend((!holds).then(|| format!("{owner} needs {what}")));
    };
    let datasource = json!({ "type": "prometheus", "uid": "${datasource}" });
    let (title, variables) = (&dashboard["title"], items(&dashboard["templating"]["list"]));

    require(dashboard.get("id") == Some(&Value::Null), title, "a null id");
    require((1..=40).contains(&string(&dashboard["uid"]).len()), title, "a short uid");
    let whole = dashboard.to_string();
    require(!whole.contains("__inputs") && !whole.contains("${DS_"), title, "no import inputs");
    require(!whole.contains("inControlsMenu"), title, "its links and switches in plain sight");
    let sources = variables.iter().filter(|variable| variable["type"] == "datasource");
    let sources: Vec<_> = sources.map(|variable| &variable["name"]).collect();
    require(sources == ["datasource"], title, "one datasource variable");
    for name in ["job", "instance"] {
        let found = variables.iter().find(|variable| variable["name"] == name);
        let multi =
            found.is_some_and(|found| found["multi"] == true && found["includeAll"] == true);
        require(multi, &json!(name), "to be a multi-select variable");
    }
    for variable in variables.iter().filter(|variable| variable["type"] == "query") {
        require(variable["datasource"] == datasource, &variable["name"], "the datasource variable");
    }

    let mut queries: Vec<_> = items(&dashboard["annotations"]["list"])
        .iter()
        .map(|annotation| (&annotation["name"], annotation))
        .collect();
    let mut titles = BTreeSet::new();
    for panel in panels(dashboard) {
        let (title, description) = (&panel["title"], string(&panel["description"]));
        require(!string(title).is_empty() && titles.insert(string(title)), title, "its own title");
        let advises = description.contains("**Bad:**") && description.contains("**Do:**");
        require(advises, title, "to say what is bad and what to do");
        let unit = string(&panel["fieldConfig"]["defaults"]["unit"]);
        require(UNITS.contains(&unit), title, "a known unit");
        require(panel["datasource"] == datasource, title, "the datasource variable");
        require(!items(&panel["targets"]).is_empty(), title, "a query");
        queries.extend(items(&panel["targets"]).iter().map(|target| (title, target)));
    }
    for (owner, query) in queries {
        let expr = string(&query["expr"]);
        require(query["datasource"] == datasource, owner, "the datasource variable");
        let filtered = metrics_in(expr)
            .all(|(_, rest)| rest.starts_with(r#"{job=~"$job", instance=~"$instance""#));
        require(filtered, owner, "job and instance in every selector");
        let adaptive = expr.split('[').skip(1).all(|range| range.starts_with("$__rate_interval]"));
        require(adaptive, owner, "$__rate_interval as every range");
        // Prometheus 3 rewrites le="1" to le="1.0".
        require(!expr.contains(" le="), owner, "no match on le");
    }
    faults
}

#[test]
fn the_dashboards_meet_the_checklist() {
    for dashboard in dashboards() {
        assert_eq!(faults(&dashboard), [""; 0]);
    }
}

#[test]
fn the_checklist_notices_each_kind_of_fault() {
    let [overview, _] = dashboards();
    let expr = "/panels/1/targets/0/expr";
    let chosen = r#"job=~"$job", instance=~"$instance""#;
    for (place, value, complaint) in [
        ("/id", json!(7), "a null id"),
        ("/uid", json!("x".repeat(41)), "a short uid"),
        ("/description", json!("${DS_PROMETHEUS}"), "no import inputs"),
        ("/links/0/title", json!("inControlsMenu"), "plain sight"),
        ("/templating/list/0/name", json!("source"), "one datasource variable"),
        ("/templating/list/2/multi", json!(false), "multi-select"),
        ("/panels/1/title", json!("p99 wait"), "its own title"),
        ("/panels/1/description", json!("Threads."), "what is bad"),
        ("/panels/1/fieldConfig/defaults/unit", json!("seconds"), "a known unit"),
        ("/panels/1/datasource/uid", json!("prometheus"), "the datasource variable"),
        (expr, json!("executor_queued_tasks"), "job and instance"),
        (expr, json!(format!("rate(executor_run_seconds_sum{{{chosen}}}[5m])")), "every range"),
        (expr, json!(format!(r#"executor_run_seconds_bucket{{{chosen}, le="1"}}"#)), "on le"),
    ] {
        let mut broken = overview.clone();
        *broken.pointer_mut(place).unwrap() = value;
        let found = faults(&broken);
        assert!(matches!(&found[..], [fault] if fault.contains(complaint)), "{place}: {found:?}");
    }
}

#[test]
fn overview_rows_link_to_the_pool_dashboard_and_set_its_variables() {
    let [overview, pool] = dashboards();
    let tables: Vec<_> = panels(&overview).filter(|panel| panel["type"] == "table").collect();
    assert_eq!(tables.len(), 2);
    for table in tables {
        let overrides = items(&table["fieldConfig"]["overrides"]).iter();
        let mut properties = overrides.flat_map(|rule| items(&rule["properties"]));
        let links = properties.find(|property| property["id"] == "links").expect("a link");
        let url = string(&links["value"][0]["url"]);
        assert!(url.starts_with(&format!("/d/{}?", string(&pool["uid"]))), "{url}");
        for name in ["datasource", "job", "instance", "pool"] {
            assert!(items(&pool["templating"]["list"]).iter().any(|known| known["name"] == name));
            let forms = [format!("var-{name}="), format!("${{{name}:queryparam}}")];
            assert!(forms.iter().any(|form| url.contains(form)), "{url} does not set {name}");
        }
    }
}
