// SPDX-License-Identifier: GPL-2.0

//! Loading the driver into this process as Linux would, next to a stand-in for the kernel.
//!
//! Both are loaded in the lowest 2 GiB, where the kernel's code model works too. An alias is a
//! copy, far above. A mistake in the rewritten code is most likely a segmentation fault.

use std::ffi::CStr;
use std::{mem, ptr, slice};

use iced_x86::{Decoder, DecoderOptions, OpKind};
use ironheap_base::PAGE_SIZE;
use ironheap_rerand::plan::{self, Plan, RunFlags, Sections};
use modrewrite::elf::{name_of, Module};
use modrewrite::{rewrite, Mode};
use rustix::mm::{mmap_anonymous, mprotect, munmap, MapFlags, MprotectFlags, ProtFlags};

use crate::compile::{DRIVER, KERNEL};

const SECTION_BYTES: usize = 4 * PAGE_SIZE;
const MAP_32BIT: MapFlags = MapFlags::from_bits_retain(0x40);

fn map(bytes: usize, flags: MapFlags) -> usize {
    let rights = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: It is a new mapping.
    let start =
        unsafe { mmap_anonymous(ptr::null_mut(), bytes, rights, MapFlags::PRIVATE | flags) };
    start.unwrap() as usize
}

fn protect(start: usize, bytes: usize, rights: MprotectFlags) {
    // SAFETY: The memory is from `map`, and no reference to it is alive.
    unsafe { mprotect(start as _, bytes, MprotectFlags::READ | rights) }.unwrap();
}

/// # Safety
///
/// The memory is from `map` and writable, and nothing else uses it while the result lives.
unsafe fn memory<'a>(start: usize, bytes: usize) -> &'a mut [u8] {
    // SAFETY: The bytes are mapped and writable, and the result is the only way to them.
    unsafe { slice::from_raw_parts_mut(start as *mut u8, bytes) }
}

struct Image {
    module: Module,
    start: usize,
}

impl Image {
    fn load(object: &[u8], imports: impl Fn(&str) -> usize) -> Self {
        let module = Module::parse(object).unwrap();
        let start = map(module.sections.len() * SECTION_BYTES, MAP_32BIT);
        let image = Self { module, start };
        for (id, section) in image.module.sections.iter().enumerate() {
            if section.is_loaded() {
                let address = |id| image.address(id) as u64;
                let data = (image.module).relocated(id, address, |name| imports(name) as u64);
                // SAFETY: Each section has its own part of the new mapping.
                let part = unsafe { memory(image.address(id), SECTION_BYTES) };
                part[..data.len()].copy_from_slice(&data);
            }
        }
        image
    }

    fn address(&self, section: usize) -> usize {
        self.start + section * SECTION_BYTES
    }

    fn symbol(&self, name: &str) -> usize {
        let found = self.module.symbols.iter().find(|it| it.name == name);
        let symbol = found.unwrap_or_else(|| panic!("{name} is not defined"));
        self.address(symbol.section.unwrap()) + symbol.value as usize
    }

    fn id(&self, name: &'static CStr) -> usize {
        self.module.find(name_of(name)).unwrap().unwrap()
    }

    /// # Safety
    ///
    /// As for [`memory`].
    unsafe fn section<'a>(&self, name: &'static CStr) -> &'a mut [u8] {
        let id = self.id(name);
        // SAFETY: The section lies in the mapping of `load`, which is writable and not in use.
        unsafe { memory(self.address(id), self.module.sections[id].data.len()) }
    }

    fn make_executable(&self) {
        let sections = self.module.sections.iter().enumerate();
        for (id, _) in sections.filter(|(_, section)| section.is_code()) {
            protect(self.address(id), SECTION_BYTES, MprotectFlags::EXEC);
        }
    }
}

/// What `apply_alternatives()` does, if every condition holds. All sites are in the text.
fn apply_alternatives(text: &mut [u8], table: &[u8]) {
    let start = text.as_ptr() as usize;
    for entry in table.chunks(14).filter(|entry| entry[10] & 1 == 0) {
        let offset = |field: usize| {
            let distance = i32::from_le_bytes(entry[field..field + 4].try_into().unwrap());
            (entry.as_ptr() as usize + field).wrapping_add_signed(distance as isize) - start
        };
        let (site, replacement) = (offset(0), offset(4));
        if entry[10] & 2 != 0 {
            assert_eq!(text[site..site + 2], [0xff, 0x15], "Linux would stop here");
        }
        let original = text[replacement..][..entry[13].into()].to_vec();
        let mut code = original.clone();
        let mut decoder = Decoder::new(64, &original, DecoderOptions::NONE);
        while decoder.can_decode() {
            let instruction = decoder.decode();
            let fields = decoder.get_constant_offsets(&instruction);
            let field = match instruction.op0_kind() {
                OpKind::NearBranch64 => fields.immediate_offset(),
                _ if instruction.is_ip_rel_memory_operand() => fields.displacement_offset(),
                _ => continue,
            };
            let field = code[instruction.ip() as usize + field..]
                .first_chunk_mut()
                .unwrap();
            *field = (i32::from_le_bytes(*field) + replacement as i32 - site as i32).to_le_bytes();
        }
        code.resize(entry[12].into(), 0x90);
        text[site..][..code.len()].copy_from_slice(&code);
    }
}

pub struct Driver {
    image: Image,
    code_bytes: usize,
    pub alias: Option<usize>,
}

impl Driver {
    /// Without `flags`, it runs where it is loaded. Otherwise it cannot, and it needs a move.
    pub fn load(mode: Mode, flags: Option<RunFlags>) -> Self {
        let kernel = Image::load(&KERNEL, |name| panic!("the kernel lacks {name}"));
        kernel.make_executable();
        let rewritten = rewrite(&DRIVER, mode).unwrap();
        assert_eq!(rewritten.plain_returns, None);
        let image = Image::load(&rewritten.bytes, |name| kernel.symbol(name));

        let plan = Plan::parse(&image.module.sections[image.id(plan::PLAN)].data).unwrap();
        let code_bytes = plan.header.code_bytes();
        // SAFETY: They are three sections of a new image.
        let [text, alternatives, got] =
            [plan::TEXT, plan::ALTERNATIVES, plan::GOT].map(|it| unsafe { image.section(it) });
        if let Some(flags) = flags {
            let sections = Sections {
                text,
                alternatives,
                got,
            };
            (plan.apply(plan.header.grant(flags), sections, |_| true)).unwrap();
        }
        apply_alternatives(text, alternatives);
        image.make_executable();
        let driver = Self {
            image,
            code_bytes,
            alias: None,
        };
        if flags.is_some() {
            protect(driver.load_address(), code_bytes, MprotectFlags::empty());
        }
        driver
    }

    pub fn load_address(&self) -> usize {
        self.image.address(self.image.id(plan::TEXT))
    }

    pub fn code_bytes(&self) -> usize {
        self.code_bytes
    }

    /// Unmaps the old alias. The stand-in for `call.S` reads the base where a generation would be.
    pub fn move_with_key(&mut self, key: u64) {
        let bytes = self.code_bytes + PAGE_SIZE;
        let alias = map(bytes, MapFlags::empty());
        // SAFETY: The alias is new, the loaded code can be read, and the driver is not running.
        unsafe {
            ptr::copy_nonoverlapping(
                self.load_address() as *const u8,
                alias as _,
                self.code_bytes,
            );
            memory(alias + self.code_bytes, 8).copy_from_slice(&key.to_le_bytes());
            let base = Box::into_raw(Box::new(alias)) as usize;
            (self.image.section(plan::CURRENT)).copy_from_slice(&base.to_le_bytes());
            if let Some(old) = self.alias.replace(alias) {
                munmap(old as _, bytes).unwrap();
            }
        }
        protect(alias, bytes, MprotectFlags::empty());
        protect(alias, self.code_bytes, MprotectFlags::EXEC);
    }

    /// What the driver's data holds as the address of `function`.
    pub fn pointer(&self, function: &str) -> usize {
        // SAFETY: It is a pointer in the driver's constants.
        unsafe { *(self.image.symbol(&format!("pointer_to_{function}")) as *const usize) }
    }

    /// Returns both result registers.
    pub fn call_with(&self, function: &str, arguments: [i64; 14]) -> (i64, i64) {
        #[repr(C)]
        struct Pair(i64, i64);
        /// As a struct of this size, they are passed on the stack.
        #[repr(C)]
        struct Rest([i64; 8]);
        type Function = extern "C" fn(i64, i64, i64, i64, i64, i64, Rest) -> Pair;

        // SAFETY: Each function of the driver takes up to 14 words, and returns up to two.
        let function = unsafe { mem::transmute::<usize, Function>(self.pointer(function)) };
        let [a, b, c, d, e, f, rest @ ..] = arguments;
        let Pair(low, high) = function(a, b, c, d, e, f, Rest(rest));
        (low, high)
    }

    pub fn call(&self, function: &str, argument: i64) -> i64 {
        self.call_with(function, [argument; 14]).0
    }
}
