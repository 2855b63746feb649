// SPDX-License-Identifier: GPL-2.0
//! What our signals mean while the user's own command runs in a guest.

use std::ffi::c_int;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use anyhow::Result;
use rustix::process::{kill_process, Pid, Signal};
use signal_hook::consts::signal::*;
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use super::{Options, OutFolder, Terminal};

/// The last ones end us, with the terminal as it was.
const HANDLED: [c_int; 10] = [
    SIGWINCH, SIGCONT, SIGTSTP, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2,
];
/// A second interrupt within this time is for us, and not for the command.
const INSISTENCE: Duration = Duration::from_secs(1);
/// One within this time is the same: `timeout` signals both its child and its group.
const ECHO: Duration = Duration::from_millis(50);

static WAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Passes signals on to the command. Dropping it gives the terminal back.
pub struct Forwarder(Arc<Shared>);

struct Shared {
    terminal: Option<Arc<Terminal>>,
    out: Weak<OutFolder>,
    /// `supervise.sh` reads its lines.
    control: UnixStream,
    /// It has a process group of its own, so that Ctrl-C does not end it.
    qemu: Pid,
    qemu_lives: AtomicBool,
    command_runs: AtomicBool,
}

impl Forwarder {
    pub fn start(options: &Options, control: UnixStream, qemu: Pid) -> Result<Self> {
        let shared = Arc::new(Shared {
            terminal: options.terminal.clone(),
            out: options.out.as_ref().map(Arc::downgrade).unwrap_or_default(),
            control,
            qemu,
            qemu_lives: true.into(),
            command_runs: false.into(),
        });
        let mut signals = Signals::new(HANDLED.into_iter().filter(|&it| !is_ignored(it)))?;
        let forwarder = Self(shared.clone());
        // It never ends: a signal that has had a handler does not get its default action back.
        thread::spawn(move || {
            let mut last_interrupt = None;
            for signal in &mut signals {
                match signal {
                    SIGWINCH => shared.resize(),
                    SIGINT => shared.interrupt(last_interrupt.replace(Instant::now())),
                    SIGTSTP => shared.suspend(),
                    SIGCONT => shared.resume(),
                    _ => shared.die_of(signal),
                }
            }
        });
        Ok(forwarder)
    }

    pub fn on_command_start(&self) {
        self.0.command_runs.store(true, SeqCst);
        self.0.resume();
    }

    /// For when the guest ended before the command did.
    pub fn abandon_command(&self) {
        self.0.command_runs.store(false, SeqCst);
        if let Some(terminal) = &self.0.terminal {
            terminal.take_back_from_command();
        }
    }
}

impl Drop for Forwarder {
    fn drop(&mut self) {
        self.0.qemu_lives.store(false, SeqCst);
        self.0.command_runs.store(false, SeqCst);
        if let Some(terminal) = &self.0.terminal {
            terminal.give_back();
        }
    }
}

impl Shared {
    fn tell_guest(&self, line: &str) {
        if self.command_runs.load(SeqCst) {
            // It must not block: a guest that has hung reads nothing.
            let line = format!("{line}\n");
            let _ = rustix::net::send(
                &self.control,
                line.as_bytes(),
                rustix::net::SendFlags::DONTWAIT,
            );
        }
    }

    fn tell_qemu(&self, signal: Signal) {
        if self.qemu_lives.load(SeqCst) {
            let _ = kill_process(self.qemu, signal);
        }
    }

    fn resize(&self) {
        if let Some(terminal) = &self.terminal {
            self.tell_guest(&format!("resize {}", terminal.size()));
        }
    }

    fn interrupt(&self, previous: Option<Instant>) {
        match previous.map(|time| time.elapsed()) {
            _ if !self.command_runs.load(SeqCst) => self.die_of(SIGINT),
            Some(gap) if gap < ECHO => {}
            Some(gap) if gap < INSISTENCE => self.die_of(SIGINT),
            _ => {
                if WAS_INTERRUPTED.swap(true, SeqCst) {
                    let _ = writeln!(
                        io::stderr(),
                        "(To stop the guest, press Ctrl-C twice quickly.)"
                    );
                }
                self.tell_guest("interrupt");
            }
        }
    }

    fn suspend(&self) {
        if let Some(terminal) = &self.terminal {
            terminal.give_back();
        }
        self.tell_qemu(Signal::STOP);
        let _ = emulate_default_handler(SIGTSTP);
        self.tell_qemu(Signal::CONT);
    }

    fn resume(&self) {
        if let (true, Some(terminal)) = (self.command_runs.load(SeqCst), &self.terminal) {
            terminal.take();
            self.resize();
        }
    }

    fn die_of(&self, signal: c_int) {
        if let Some(terminal) = &self.terminal {
            terminal.take_back_from_command();
        }
        if let Some(out) = self.out.upgrade() {
            self.tell_qemu(Signal::STOP);
            out.remove_notes();
        }
        let _ = emulate_default_handler(signal);
    }
}

/// Dies of the interrupt that we passed on, if the command did. A shell goes on with its loop or
/// script after a program that merely exits.
pub fn pass_interrupt_up(status: u8) {
    if c_int::from(status) == 128 + SIGINT && WAS_INTERRUPTED.load(SeqCst) {
        let _ = emulate_default_handler(SIGINT);
    }
}

/// As under `nohup`, which must keep its effect.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
