//! A web server that a test scripts.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;

pub struct Asked {
    pub path: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

/// Answers with a status, a content type and a body, until the tests end. The body of a 302 is its location.
pub fn serve(
    address: IpAddr,
    answer: impl Fn(Asked) -> (u16, &'static str, Vec<u8>) + Send + Sync + 'static,
) -> SocketAddr {
    let listener = TcpListener::bind((address, 0)).unwrap();
    let answer = Arc::new(answer);
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let answer = answer.clone();
            std::thread::spawn(move || {
                let (status, kind, body) = answer(read(&stream)?);
                let length = body.len();
                let location =
                    if status == 302 { format!("Location: {}\r\n", String::from_utf8_lossy(&body)) } else { "".into() };
                let head = format!(
                    "HTTP/1.1 {status} X\r\n{location}Content-Type: {kind}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
                );
                stream.write_all(&[head.as_bytes(), &body].concat()).ok()
            });
        }
    });
    address
}

fn read(stream: &TcpStream) -> Option<Asked> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let path = lines.next()?.split(' ').nth(1)?.into();
    let headers =
        lines.filter_map(|line| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into())));
    let headers: BTreeMap<_, String> = headers.collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    Some(Asked { path, headers, body })
}

/// How a Python package index with this one wheel answers.
pub fn python_index(path: &str, file_name: &str, wheel: &[u8]) -> (u16, &'static str, Vec<u8>) {
    if path.ends_with(file_name) {
        (200, "application/octet-stream", wheel.into())
    } else {
        (200, "text/html", format!(r#"<a href="/{file_name}">{file_name}</a>"#).into())
    }
}
