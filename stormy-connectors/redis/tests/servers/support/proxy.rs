use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

/// A relay in front of a server, which breaks connections on demand.
pub struct Proxy {
    pub url: String,
    faults: Arc<Mutex<Faults>>,
}

#[derive(Default)]
struct Faults {
    /// Chooses the byte at which each connection is cut, in either direction.
    random: Option<(fastrand::Rng, usize)>,
    cuts: usize,
    /// How many more bytes pass before all connections stand still.
    allowance: Option<usize>,
    lose_reply_to: Option<&'static str>,
    delay: Option<&'static str>,
    delayed: Option<(Vec<u8>, TcpStream)>,
}

impl Proxy {
    pub fn before(server_url: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = super::address(server_url).to_owned();
        let url = server_url.replace(&server, &listener.local_addr().unwrap().to_string());
        let faults = Arc::<Mutex<Faults>>::default();
        let shared = faults.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if let Ok(server) = TcpStream::connect(&server) {
                    relay(client, server, &shared);
                }
            }
        });
        Self { url, faults }
    }

    /// Cuts each new connection once it has carried a random number of bytes, up to
    /// `most`, one way or the other. The first few hundred always pass.
    pub fn cut_at_random(&self, seed: u64, most: usize) {
        self.faults.lock().unwrap().random = Some((fastrand::Rng::with_seed(seed), most));
    }

    /// Delivers the next request that holds `text`, then cuts in place of the reply.
    pub fn lose_reply_to(&self, text: &'static str) {
        self.faults.lock().unwrap().lose_reply_to = Some(text);
    }

    /// Keeps the next request that holds `text`, and cuts off only the client.
    pub fn delay(&self, text: &'static str) {
        self.faults.lock().unwrap().delay = Some(text);
    }

    /// Sends the kept request, and waits until the server answers or has closed the connection.
    pub fn deliver_delayed(&self) {
        let (request, mut server) = self.faults.lock().unwrap().delayed.take().unwrap();
        let _ = server
            .write_all(&request)
            .and_then(|()| server.read(&mut [0]));
    }

    /// Has every connection stand still once this many more bytes have passed.
    pub fn stall_after(&self, bytes: usize) {
        self.faults.lock().unwrap().allowance = Some(bytes);
    }

    pub fn cuts(&self) -> usize {
        self.faults.lock().unwrap().cuts
    }
}

/// Serves the two ways in turn: 0 is to the server, 1 is back.
fn relay(client: TcpStream, server: TcpStream, faults: &Arc<Mutex<Faults>>) {
    let mut budgets = [usize::MAX; 2];
    if let Some((random, most)) = &mut faults.lock().unwrap().random {
        // Replies are much shorter than requests.
        let way = random.usize(0..2);
        budgets[way] = 1000 + random.usize(0..*most >> (3 * way));
    }
    let faults = faults.clone();
    let mut ends = [client, server];
    for end in &ends {
        end.set_nodelay(true).unwrap();
        end.set_read_timeout(Some(std::time::Duration::from_millis(1)))
            .unwrap();
    }
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        let mut way = 0;
        loop {
            let chunk = match ends[way].read(&mut buffer) {
                Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
                    way = 1 - way;
                    continue;
                }
                Ok(0) | Err(_) => return,
                Ok(length) => &buffer[..length],
            };
            super::wait_until("a stall ends", || {
                faults.lock().unwrap().allowance != Some(0)
            });
            let mut faults = faults.lock().unwrap();
            faults.allowance = faults.allowance.map(|it| it.saturating_sub(chunk.len()));
            let holds =
                |text: &mut &str| way == 0 && String::from_utf8_lossy(chunk).contains(*text);
            if faults.delay.take_if(holds).is_some() {
                let [_client, server] = ends;
                server.set_read_timeout(None).unwrap();
                faults.delayed = Some((chunk.to_vec(), server));
                return;
            }
            if faults.lose_reply_to.take_if(holds).is_some() {
                budgets[1] = 0;
            }
            let passed = chunk.len().min(budgets[way]);
            budgets[way] -= passed;
            faults.cuts += usize::from(passed < chunk.len());
            drop(faults);
            if ends[1 - way].write_all(&chunk[..passed]).is_err() || passed < chunk.len() {
                return ends
                    .iter()
                    .for_each(|end| drop(end.shutdown(Shutdown::Both)));
            }
        }
    });
}
