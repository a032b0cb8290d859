//! Five real pools, slow in five ways at once.

use crate::service::Service;

const SOURCE: &str = include_str!("../../examples/slow_pools.rs");

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux tells what threads do")]
fn each_cause_is_named_with_the_line_that_provokes_it() {
    let mut service = Service::start(&crate::build("slow_pools"), &[]);
    let client = service.client();
    for (pool, cause, provoked_by, words) in [
        ("webhooks", "too_few_threads", "task(\"deliver\")", "raise max_threads to"),
        ("thumbnails", "cpu_bound", "task(\"resize\")", "more threads will not help"),
        ("billing", "contended", "task(\"charge\")", "workers wait on the same lock"),
        ("search", "long_tasks", "sleep(1100 * MILLI)", "separate them"),
        ("mail", "stuck", "task(\"send\")", "past stuck_task_threshold"),
    ] {
        let verdict = service.wait_for(cause, |service| {
            let start = format!("{pool} is {cause}: ");
            service.output().lines().find(|line| line.starts_with(&start)).map(str::to_owned)
        });
        let line = 1 + SOURCE.lines().position(|line| line.contains(provoked_by)).unwrap();
        assert!(verdict.contains(&format!("slow_pools.rs:{line}:")), "{verdict}");
        assert!(verdict.contains(words), "{verdict}");

        let metrics = client.get("metrics").unwrap().into_body();
        let series = format!("executor_diagnosis{{name=\"{pool}\",cause=\"{cause}\"}} 1\n");
        assert!(metrics.contains(&series) && !metrics.contains("127.0.0.1"), "{metrics}");
        assert_eq!(client.metric("executor_diagnosis", pool), 1.0);
        let suggested = client.metric("executor_suggested_max_threads", pool);
        assert_eq!(suggested > 0.0, cause == "too_few_threads");
    }
}
