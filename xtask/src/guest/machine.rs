// SPDX-License-Identifier: GPL-2.0
//! The QEMU process and its connections.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{bail, ensure, Context, Result};
use rustix::io::{fcntl_setfd, FdFlags};
use rustix::process::{Pid, Signal};
use tempfile::TempDir;

use super::model::{self, Recording};
use super::{devices, Accelerator, Options, Streams};
use crate::kernel::Kernel;
use crate::process;

/// `COMMAND_LINE_SIZE` on x86.
const MAX_COMMAND_LINE: usize = 2048;

/// Where far memory lies. QEMU begins the hot-plug range at 4 GiB, or for AMD's CPUs at 1 TiB.
const FAR_MEMORY_AT_MIB: u64 = (1024 + 64) << 10;
/// Enough for a range that reaches there from either start.
const FAR_ADDRESS_BITS: u32 = 42;

/// Our ends of the guest's serial console and virtio ports.
pub struct Ports {
    pub console: UnixStream,
    pub stdin: UnixStream,
    pub stdout: UnixStream,
    pub stderr: UnixStream,
    pub control: UnixStream,
    pub terminal: Option<UnixStream>,
}

/// A running QEMU. It dies when this is dropped, or with the thread that started it.
pub struct Machine {
    qemu: Child,
    complaints: File,
    _gdb_folder: Option<TempDir>,
}

impl Machine {
    pub fn start(
        program: &Path,
        accelerator: Accelerator,
        kernel: &Kernel,
        options: &Options,
        initramfs: File,
    ) -> Result<(Self, Ports, Option<Recording>)> {
        let mut qemu = Command::new(program);
        qemu.args([
            "-nodefaults",
            "-no-user-config",
            "-no-reboot",
            "-display",
            "none",
            "-nic",
            "none",
        ]);
        add_board(&mut qemu, program, options);
        add_processors(&mut qemu, accelerator, options);
        add_memory(&mut qemu, options)?;
        let recording = add_model(&mut qemu, kernel, options)?;
        qemu.arg("-kernel")
            .arg(&kernel.image)
            .arg("-append")
            .arg(command_line(kernel, options)?);
        qemu.arg("-initrd")
            .arg(format!("/proc/self/fd/{}", initramfs.as_raw_fd()));
        inherit(&mut qemu, initramfs.into());
        let ports = add_ports(&mut qemu, options)?;
        qemu.args([
            "-fsdev",
            "local,id=host,path=/,readonly=on,security_model=none,multidevs=remap",
        ]);
        qemu.args(["-device", "virtio-9p-pci,fsdev=host,mount_tag=host"]);
        // After the ports, whose names in the guest count the virtio devices before them.
        for disk in devices::add(&mut qemu, &options.devices)? {
            inherit(&mut qemu, disk.into());
        }
        if let Some(out) = &options.out {
            let folder = out.share(&mut qemu)?;
            inherit(&mut qemu, folder);
        }

        qemu.stdin(Stdio::null()).stdout(Stdio::null());
        if options.streams == Streams::Inherit {
            // Ctrl-C is then for the command.
            qemu.process_group(0);
        }
        let gdb_folder = options
            .gdb
            .then(|| add_gdb(&mut qemu, kernel))
            .transpose()?;
        let complaints = tempfile::tempfile()?;
        qemu.stderr(complaints.try_clone()?);
        process::tie_to_this_thread(&mut qemu, Signal::KILL);
        let qemu = qemu
            .spawn()
            .with_context(|| format!("cannot run {}", program.display()))?;
        Ok((
            Self {
                qemu,
                complaints,
                _gdb_folder: gdb_folder,
            },
            ports,
            recording,
        ))
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.qemu)
    }

    /// Waits for a QEMU that has closed its ports; an error if it failed.
    pub fn wait(&mut self) -> Result<()> {
        let status = self.qemu.wait()?;
        if !status.success() {
            let mut complaints = String::new();
            self.complaints.rewind()?;
            self.complaints.read_to_string(&mut complaints)?;
            bail!(
                "QEMU failed ({status}):\n{}",
                process::tail(&complaints, 10)
            );
        }
        Ok(())
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        let _ = self.qemu.kill();
        let _ = self.qemu.wait();
    }
}

/// This board and firmware take a quarter off the time of an emulated boot.
fn add_board(qemu: &mut Command, program: &Path, options: &Options) {
    qemu.args(["-machine", "q35,sata=off,smbus=off,smm=off"]);
    let firmware = program.with_file_name("../share/qemu/qboot.rom");
    if firmware.exists() && !options.full_firmware {
        qemu.arg("-bios").arg(firmware);
    }
}

fn add_processors(qemu: &mut Command, accelerator: Accelerator, options: &Options) {
    let (accel, default_cpu) = match accelerator {
        Accelerator::Kvm if !options.icount && !options.emulate => ("kvm", "host"),
        _ if options.parallel_tcg && !options.icount => ("tcg,thread=multi", "max"),
        _ => ("tcg,thread=single", "max"),
    };
    let mut cpu = options.cpu.as_deref().unwrap_or(default_cpu).to_owned();
    if options.far_memory_mib.is_some() {
        cpu += &format!(",phys-bits={FAR_ADDRESS_BITS}");
    }
    qemu.args(["-accel", accel, "-cpu", &cpu]);
    // Linux warns of cores that share a cache but not a node.
    let sockets = if options.numa_nodes > 1 {
        options.smp
    } else {
        1
    };
    qemu.arg("-smp")
        .arg(format!("{},sockets={sockets}", options.smp));
    if options.icount {
        qemu.args(["-icount", "shift=0,sleep=off"]);
    }
}

fn add_memory(qemu: &mut Command, options: &Options) -> Result<()> {
    let (nodes, cpus) = (options.numa_nodes, options.smp);
    ensure!(
        (1..=cpus).contains(&nodes),
        "{nodes} NUMA nodes need as many CPUs, not {cpus}; raise --smp"
    );
    let share = options.memory_mib.div_ceil(nodes.into());
    let total = share.saturating_mul(nodes.into());
    match options.far_memory_mib {
        Some(far) => add_with_far_memory(qemu, total, far),
        None => {
            qemu.arg("-m").arg(format!("{total}M"));
        }
    }
    if nodes > 1 {
        for node in 0..nodes {
            let (first, last) = (node * cpus / nodes, (node + 1) * cpus / nodes - 1);
            qemu.arg("-object")
                .arg(format!("memory-backend-ram,id=ram{node},size={share}M"));
            qemu.arg("-numa").arg(format!(
                "node,nodeid={node},cpus={first}-{last},memdev=ram{node}"
            ));
        }
    }
    Ok(())
}

fn add_with_far_memory(qemu: &mut Command, near_mib: u64, far_mib: u64) {
    let most = FAR_MEMORY_AT_MIB.saturating_add(near_mib.saturating_add(far_mib));
    qemu.arg("-m")
        .arg(format!("{near_mib}M,slots=1,maxmem={most}M"));
    qemu.arg("-object")
        .arg(format!("memory-backend-ram,id=far,size={far_mib}M"));
    qemu.arg("-device").arg(format!(
        "pc-dimm,memdev=far,addr={:#x}",
        FAR_MEMORY_AT_MIB << 20
    ));
}

fn add_model(qemu: &mut Command, kernel: &Kernel, options: &Options) -> Result<Option<Recording>> {
    let Some(model) = &options.model else {
        return Ok(None);
    };
    // The plugin is sound only while one thread runs every CPU.
    ensure!(options.icount, "the model needs instructions to be counted");
    let (recording, files) = model.attach(qemu, kernel, options.memory_mib)?;
    files.into_iter().for_each(|file| inherit(qemu, file));
    Ok(Some(recording))
}

fn command_line(kernel: &Kernel, options: &Options) -> Result<String> {
    // `no_timer_check`: on a busy host, the timer fails its test at boot.
    let mut words = vec![
        "console=ttyS0",
        "earlyprintk=serial",
        "panic=-1",
        "printk.devkmsg=on",
        "no_timer_check",
    ];
    words.extend(options.gdb.then_some("nokaslr"));
    words.extend(options.model.as_ref().map(|_| model::BOOT_ARGUMENT));
    let of_layers = kernel.profile.boot_args().into_iter().map(|word| &word.0);
    words.extend(of_layers.chain(&options.append).map(String::as_str));
    // Last, so that `quiet` cannot hide a warning from us.
    words.push("loglevel=7");
    let line = words.join(" ");
    ensure!(
        line.len() < MAX_COMMAND_LINE,
        "the kernel's command line has {} bytes, and would be cut at {MAX_COMMAND_LINE}; shorten it",
        line.len()
    );
    Ok(line)
}

/// The numbers are those that the guest's scripts open.
fn add_ports(qemu: &mut Command, options: &Options) -> Result<Ports> {
    qemu.args(["-device", "virtio-serial-pci,max_ports=6"]);
    let mut connect = |id: &str, device: &str| -> Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        qemu.arg("-chardev")
            .arg(format!("socket,id={id},fd={}", theirs.as_raw_fd()));
        qemu.arg("-device").arg(format!("{device},chardev={id}"));
        inherit(qemu, theirs.into());
        Ok(ours)
    };
    Ok(Ports {
        console: connect("console", "isa-serial")?,
        stdin: connect("stdin", "virtserialport,nr=1")?,
        stdout: connect("stdout", "virtserialport,nr=2")?,
        stderr: connect("stderr", "virtserialport,nr=3")?,
        control: connect("control", "virtserialport,nr=4")?,
        terminal: (options.terminal.as_ref())
            .map(|_| connect("terminal", "virtserialport,nr=5"))
            .transpose()?,
    })
}

/// A socket in a private folder: on a TCP port, any local user could take over the guest.
fn add_gdb(qemu: &mut Command, kernel: &Kernel) -> Result<TempDir> {
    let folder = tempfile::Builder::new()
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir()?;
    let socket = folder.path().join("gdb").display().to_string();
    qemu.args(["-S", "-gdb"]).arg(format!(
        "unix:{},server=on,wait=off",
        socket.replace(',', ",,")
    ));
    let commands = kernel.tree.join("scripts/ironheap/for_gdb.py");
    let load_commands = match commands.exists() {
        true => format!(" -x {}", commands.display()),
        false => String::new(),
    };
    eprintln!(
        "Waiting for: gdb {}{load_commands} -ex 'target remote {socket}'",
        kernel.folder.join("vmlinux").display()
    );
    Ok(folder)
}

/// Passes `fd` to the child under the same number. Our copy closes with `command`.
fn inherit(command: &mut Command, fd: OwnedFd) {
    // SAFETY: the closure makes one system call: it neither allocates nor locks.
    unsafe {
        command.pre_exec(move || Ok(fcntl_setfd(&fd, FdFlags::empty())?));
    }
}
