//! HTTP within fixed limits, so that no client can keep another out or make memory grow.
//!
//! A connection carries one request. At a limit the server closes an old connection instead of
//! refusing the new one, which may be the scraper.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::AbortHandle;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    connections: usize,
    /// For the request line and headers. A body is never read.
    head_bytes: usize,
    head_time: Duration,
    connection_time: Duration,
    /// For all the responses that clients have yet to take. One response alone may be larger.
    unsent_bytes: usize,
}

pub(super) const LIMITS: Limits = Limits {
    connections: 128,
    head_bytes: 16 << 10,
    head_time: Duration::from_secs(5),
    connection_time: Duration::from_secs(30),
    unsent_bytes: 32 << 20,
};

pub(super) struct Reply {
    pub response: Response<Bytes>,
    /// No response that is not urgent pushes this one out.
    pub is_urgent: bool,
    /// Called once the whole response has been written.
    pub on_sent: Option<Box<dyn FnOnce() + Send>>,
}

impl From<Response<Bytes>> for Reply {
    fn from(response: Response<Bytes>) -> Self {
        Self { response, is_urgent: false, on_sent: None }
    }
}

struct Server<H> {
    limits: Limits,
    handler: H,
    /// By order of arrival.
    open: Mutex<BTreeMap<u64, Connection>>,
}

struct Connection {
    task: AbortHandle,
    response_bytes: Option<usize>,
    is_urgent: bool,
}

/// Needs a current-thread runtime, where a connection is listed before its task starts.
pub(super) async fn serve<F: Future<Output = Reply> + Send + 'static>(
    listener: TcpListener,
    limits: Limits,
    handler: impl Fn(Request<()>) -> F + Send + Sync + 'static,
) {
    let server = Arc::new(Server { limits, handler, open: Mutex::default() });
    for id in 0.. {
        match listener.accept().await {
            Ok((stream, _)) => server.admit(id, stream),
            // Out of file descriptors, most likely. Trying again at once would spin.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
        // A request that has arrived is read before a flood of connections can push it out.
        tokio::task::yield_now().await;
    }
}

impl<H, F> Server<H>
where
    H: Fn(Request<()>) -> F + Send + Sync + 'static,
    F: Future<Output = Reply> + Send + 'static,
{
    fn admit(self: &Arc<Self>, id: u64, stream: TcpStream) {
        let mut open = self.open.lock();
        open.retain(|_, connection| !connection.task.is_finished());
        if open.len() >= self.limits.connections {
            // The larger group gives way, so that neither a flood of silent clients nor one of slow
            // readers can close a good scrape, which is first the one and then the other.
            let silent =
                open.values().filter(|connection| connection.response_bytes.is_none()).count();
            let close_silent = silent > self.limits.connections / 2;
            let group = open.iter().filter(|(_, it)| it.response_bytes.is_none() == close_silent);
            let oldest =
                group.min_by_key(|(_, connection)| connection.is_urgent).map(|(id, _)| *id);
            oldest.and_then(|id| open.remove(&id)).inspect(|connection| connection.task.abort());
        }
        let task = tokio::spawn(Arc::clone(self).converse(id, stream)).abort_handle();
        open.insert(id, Connection { task, response_bytes: None, is_urgent: false });
    }

    async fn converse(self: Arc<Self>, id: u64, stream: TcpStream) {
        let on_sent = Mutex::new(None);
        let service = service_fn(|request: Request<Incoming>| async {
            let reply = (self.handler)(request.map(drop)).await;
            self.make_room(id, reply.response.body().len(), reply.is_urgent);
            *on_sent.lock() = reply.on_sent;
            Ok::<_, Infallible>(reply.response.map(Full::new))
        });
        let exchange = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.limits.head_time)
            .max_header_size(self.limits.head_bytes)
            .max_buf_size(self.limits.head_bytes)
            .keep_alive(false)
            .half_close(true)
            .serve_connection(TokioIo::new(stream), service);
        let outcome = tokio::time::timeout(self.limits.connection_time, exchange).await;
        if let (Ok(Ok(())), Some(on_sent)) = (outcome, on_sent.into_inner()) {
            on_sent();
        }
    }

    /// Closes the oldest connections that hold a response until one of `bytes` fits beside the rest.
    fn make_room(&self, id: u64, bytes: usize, is_urgent: bool) {
        let mut held = bytes;
        let mut open = self.open.lock();
        for connection in open.values().rev().filter(|connection| !connection.task.is_finished()) {
            let Some(bytes) = connection.response_bytes else { continue };
            held += bytes;
            if held > self.limits.unsent_bytes && (is_urgent || !connection.is_urgent) {
                connection.task.abort();
            }
        }
        open.entry(id).and_modify(|connection| {
            (connection.response_bytes, connection.is_urgent) = (Some(bytes), is_urgent);
        });
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::{SocketAddr, TcpStream};
    use std::sync::mpsc;

    use super::*;

    /// More than the kernel will buffer for a client that does not read.
    const BODY: usize = 48 << 20;
    const NEVER: Duration = Duration::from_secs(3600);
    const PATIENT: Limits =
        Limits { head_time: NEVER, connection_time: NEVER, unsent_bytes: usize::MAX, ..LIMITS };

    /// The receiver gets one channel for each response, which says whether it was sent or dropped.
    fn start(limits: Limits) -> (SocketAddr, mpsc::Receiver<mpsc::Receiver<()>>) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let (responses, received) = mpsc::channel();
        let body = Bytes::from(vec![0; BODY]);
        let handler = move |request: Request<()>| {
            let (sent, fate) = mpsc::channel();
            responses.send(fate).unwrap();
            std::future::ready(Reply {
                response: Response::new(body.clone()),
                is_urgent: request.uri() == "/urgent",
                on_sent: Some(Box::new(move || sent.send(()).unwrap())),
            })
        };
        std::thread::spawn(move || runtime.block_on(serve(listener, limits, handler)));
        (address, received)
    }

    fn send(address: SocketAddr, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }

    fn next<T>(channel: &mpsc::Receiver<T>) -> Option<T> {
        let received = channel.recv_timeout(Duration::from_secs(60));
        assert!(!matches!(received, Err(mpsc::RecvTimeoutError::Timeout)));
        received.ok()
    }

    fn drain(mut stream: TcpStream) -> usize {
        std::io::copy(&mut stream, &mut std::io::sink()).unwrap() as usize
    }

    const GET: &str = "GET / HTTP/1.1\r\n\r\n";

    #[test]
    fn a_request_that_never_ends_is_closed() {
        let (address, _responses) =
            start(Limits { head_time: Duration::from_millis(50), ..PATIENT });
        for text in ["", "GET / HTTP/1.1\r\nHost: loc"] {
            assert_eq!(send(address, text).read(&mut [0]).unwrap(), 0);
        }
    }

    #[test]
    fn a_response_that_is_never_read_is_dropped() {
        let (address, responses) =
            start(Limits { connection_time: Duration::from_millis(500), ..PATIENT });
        let _stalled = send(address, GET);
        assert_eq!(next(&next(&responses).unwrap()), None);
    }

    #[test]
    fn the_oldest_unread_response_makes_room_for_a_new_one() {
        for limits in
            [Limits { unsent_bytes: 2 * BODY, ..PATIENT }, Limits { connections: 2, ..PATIENT }]
        {
            let (address, responses) = start(limits);
            let [oldest, middle, newest] =
                [(); 3].map(|()| (send(address, GET), next(&responses).unwrap()));
            assert_eq!(next(&oldest.1), None);
            for (stream, fate) in [middle, newest] {
                assert!(drain(stream) > BODY);
                assert_eq!(next(&fate), Some(()));
            }
        }
    }

    #[test]
    fn other_responses_do_not_push_out_an_urgent_one() {
        for limits in
            [Limits { unsent_bytes: 2 * BODY, ..PATIENT }, Limits { connections: 2, ..PATIENT }]
        {
            let (address, responses) = start(limits);
            let [urgent, _second, third, _fourth, _fifth] =
                ["GET /urgent HTTP/1.1\r\n\r\n", GET, GET, GET, GET]
                    .map(|request| (send(address, request), next(&responses).unwrap()));
            assert_eq!(next(&third.1), None);
            assert!(drain(urgent.0) > BODY);
            assert_eq!(next(&urgent.1), Some(()));
        }
    }

    #[test]
    fn silent_connections_do_not_push_out_a_slow_reader() {
        let (address, responses) = start(Limits { connections: 4, ..PATIENT });
        let slow = send(address, GET);
        let fate = next(&responses).unwrap();
        let mut silent: Vec<_> = (0..10).map(|_| send(address, "")).collect();
        assert_eq!(silent[6].read(&mut [0]).unwrap(), 0);
        assert!(drain(slow) > BODY);
        assert_eq!(next(&fate), Some(()));
    }
}
