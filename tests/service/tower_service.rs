use std::convert::Infallible;
use std::num::ParseIntError;
use std::time::Duration;

use crewpool::{JoinError, PoolService, RejectReason, Rejected};
use tower::load_shed::error::Overloaded;
use tower::timeout::error::Elapsed;
use tower::{Service, ServiceBuilder, ServiceExt};

use crate::support::*;

fn parse(text: &'static str) -> Result<u32, ParseIntError> {
    assert_ne!(text, "panic");
    text.parse()
}

#[tokio::test]
async fn each_kind_of_error_can_be_told_apart() {
    let pool = sized(1, 1, 1).build().unwrap();
    let call = |text| PoolService::new(&pool, parse).oneshot(text);
    assert_eq!(call("42").await.unwrap(), 42);
    assert!(call("x").await.unwrap_err().is::<ParseIntError>());
    assert!(call("panic").await.unwrap_err().is::<JoinError>());
    pool.shutdown();
    let error = call("42").await.unwrap_err();
    assert_eq!(error.downcast::<Rejected>().unwrap().reason(), RejectReason::ShutDown);
}

#[tokio::test]
async fn being_ready_holds_one_place_and_load_shed_refuses_without_one() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 0).build().unwrap();
    let mut service = PoolService::new(&pool, parse).options(|task| task.name("parse"));
    service.ready().await.unwrap().ready().await.unwrap();
    assert_eq!(pool.stats().permits, 1);

    let shedding = ServiceBuilder::new().load_shed().service(service.clone());
    assert!(shedding.clone().oneshot("1").await.unwrap_err().is::<Overloaded>());
    assert_eq!((pool.stats().rejected.refused(), pool.stats().blocked_submitters), (1, 0));

    let patient = waiting(service.clone().oneshot("2"));
    assert_eq!(service.call("3").await.unwrap(), 3);
    assert_eq!(patient.await.unwrap(), 2);
    assert_eq!((shedding.oneshot("4").await.unwrap(), pool.stats().permits), (4, 0));
}

#[tokio::test]
async fn a_time_out_stops_the_work() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 0).build().unwrap();
    let endless = PoolService::new(&pool, crewpool::sleep);
    let service = ServiceBuilder::new().timeout(MOMENT).service(endless);
    assert!(service.oneshot(Duration::MAX).await.unwrap_err().is::<Elapsed>());
    assert!(pool.close_async().await.terminated);
}

#[tokio::test]
async fn it_takes_worker_state_and_options_from_the_request() {
    let pool = sized(1, 1, 9).build_with_state(|| Ok::<_, Infallible>(String::new())).unwrap();
    let append = |all: &mut String, tenant| {
        all.push_str(tenant);
        Ok::<_, Infallible>(all.clone())
    };
    let service =
        PoolService::with_state(&pool, append).request_options(|tenant, task| task.group(tenant));
    assert_eq!(service.clone().oneshot("a").await.unwrap(), "a");
    assert_eq!(service.oneshot("b").await.unwrap(), "ab");
    let groups = Vec::from_iter(pool.groups().into_iter().map(|group| group.name));
    assert!(groups.contains(&"a".into()) && groups.contains(&"b".into()), "{groups:?}");
}
