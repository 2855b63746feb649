// SPDX-License-Identifier: GPL-2.0
//! Carrying the command's standard streams between the guest's ports and the host.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::thread;

use super::terminal::in_background;

/// Feeds our standard input to the guest, or gives it an empty one.
pub fn feed_stdin(mut port: UnixStream, inherit: bool) {
    let inherit = inherit && !in_background();
    thread::spawn(move || {
        if inherit {
            let _ = io::copy(&mut io::stdin(), &mut port);
        }
        // Closing the socket outright would make QEMU drop what it has not yet read.
        let _ = port.shutdown(Shutdown::Write);
        let _ = io::copy(&mut port, &mut io::sink());
    });
}

/// Copies `port` to `sink` up to `end_mark`, which the guest sends last: a port
/// has no end of file, and QEMU loses what is in flight when the guest stops.
pub fn copy_until(mut port: impl Read, end_mark: &[u8], sink: &mut impl Write) -> io::Result<()> {
    let mut pending = Vec::new();
    let mut buffer = vec![0; 64 << 10];
    loop {
        let count = port.read(&mut buffer).unwrap_or(0);
        pending.extend(&buffer[..count]);
        let ended = pending.ends_with(end_mark);
        let possible_mark = (1..=end_mark.len())
            .rev()
            .find(|&length| pending.ends_with(&end_mark[..length]));
        let ready = pending.len() - possible_mark.filter(|_| count > 0).unwrap_or(0);
        sink.write_all(&pending[..ready])?;
        sink.flush()?;
        pending.drain(..ready);
        if ended || count == 0 {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn copied(first: &[u8], second: &[u8]) -> Vec<u8> {
        let mut sink = Vec::new();
        copy_until(first.chain(second), b"<end>", &mut sink).unwrap();
        sink
    }

    #[test]
    fn the_mark_is_dropped_wherever_a_read_splits_it() {
        let stream = b"a<en<b<end>";
        for split in 0..=stream.len() {
            assert_eq!(
                copied(&stream[..split], &stream[split..]),
                b"a<en<b",
                "{split}"
            );
        }
    }

    #[test]
    fn a_stream_that_is_cut_short_loses_nothing() {
        assert_eq!(copied(b"a", b"<en"), b"a<en");
    }
}
