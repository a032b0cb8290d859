//! Each worker has a connection, and each tenant a fair share of the workers and of the queue.

use std::time::Duration;

use axum::extract::{FromRequest, Path, Query, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use crewpool::StatefulPool;
use rusqlite::{Connection, OptionalExtension};
use serde::Deserialize;

use crate::failure::Failure;

type Db = StatefulPool<Connection>;

pub fn connect(file: &std::path::Path) -> rusqlite::Result<Connection> {
    let mut connection = Connection::open(file)?;
    // With these two, a cancelled task stops waiting for a lock, and stops a long query.
    connection.busy_handler(Some(|_| crewpool::sleep(Duration::from_millis(2)).is_ok()))?;
    connection.progress_handler(10_000, Some(crewpool::is_cancelled))?;
    Ok(connection)
}

pub fn create_tables(connection: &mut Connection) -> rusqlite::Result<()> {
    connection.execute_batch(
        "PRAGMA journal_mode = WAL;
         CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, tenant TEXT NOT NULL, text TEXT NOT NULL);
         CREATE INDEX IF NOT EXISTS notes_by_tenant ON notes (tenant);",
    )
}

pub fn routes(db: Db) -> Router {
    Router::new()
        .route("/{tenant}/notes", get(search).post(add))
        .route("/{tenant}/notes/{id}", get(read))
        .with_state(db)
}

/// Takes its place first, so a tenant that is over its share is refused before its body is read.
async fn add(
    db: State<Db>,
    Path(tenant): Path<String>,
    request: Request,
) -> Result<Response, Failure> {
    let permit = db.task().name("add").group(&tenant).try_reserve()?;
    let text = match String::from_request(request, &()).await {
        Ok(text) => text,
        Err(bad_body) => return Ok(bad_body.into_response()),
    };
    let added = permit.run(move |connection| {
        let sql = "INSERT INTO notes (tenant, text) VALUES (?1, ?2)";
        connection.prepare_cached(sql)?.insert((tenant, text))
    });
    Ok((StatusCode::CREATED, Json(added.await??)).into_response())
}

/// A read is quick, so it waits for room rather than be refused.
async fn read(db: State<Db>, Path((tenant, id)): Path<(String, i64)>) -> Result<Response, Failure> {
    let found = db.task().name("read").group(&tenant).run(move |connection| {
        let sql = "SELECT text FROM notes WHERE tenant = ?1 AND id = ?2";
        connection.prepare_cached(sql)?.query_row((tenant, id), |row| row.get::<_, String>(0))
    });
    Ok(found.await?.optional()?.ok_or(StatusCode::NOT_FOUND).into_response())
}

#[derive(Deserialize)]
struct Search {
    #[serde(default)]
    containing: String,
}

/// The ids of the tenant's first 100 notes that contain the text.
async fn search(
    db: State<Db>,
    Path(tenant): Path<String>,
    Query(search): Query<Search>,
) -> Result<Json<Vec<i64>>, Failure> {
    let found = db.task().name("search").group(&tenant).try_reserve()?.run(move |connection| {
        let sql =
            "SELECT id FROM notes WHERE tenant = ?1 AND instr(text, ?2) ORDER BY id LIMIT 100";
        let mut query = connection.prepare_cached(sql)?;
        query.query_map((tenant, search.containing), |row| row.get(0))?.collect::<Result<_, _>>()
    });
    Ok(Json(found.await??))
}
