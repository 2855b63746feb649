// SPDX-License-Identifier: GPL-2.0

//! The ways to close a window.

use crate::entry::Key;

/// Says which key the pages of each turn get, and closes it.
///
/// A page with the lasting key is closed by unmapping it.
pub trait Gate: Sync {
    /// The key of the pages that are mapped after this many rotations. Unless it is the lasting
    /// one, it differs from those of the two turns before.
    fn key(&self, rotations: usize) -> Key;

    /// The key that is never closed, for pages that outlive their turn.
    fn lasting_key(&self) -> Key;

    /// Closes `key` and opens the others. Returns when every CPU has done so.
    fn close(&self, key: Key);

    /// The key that is closed until the first rotation.
    fn first_closed(&self) -> Key {
        self.key(2)
    }
}

/// The gate that needs nothing of the CPU.
pub struct Unmap;

impl Gate for Unmap {
    fn key(&self, _rotations: usize) -> Key {
        self.lasting_key()
    }

    fn lasting_key(&self) -> Key {
        Key(0)
    }

    fn close(&self, _key: Key) {}
}

/// A register of each CPU that has two bits for each key, as PKRU and PKRS do.
pub trait KeyRegister: Sync {
    /// The first of three keys that take turns.
    const FIRST: Key;
    /// A key that stays open.
    const LASTING: Key;

    /// Sets the rights of those four keys. Returns when every CPU has done so.
    fn load_everywhere(&self, rights: u32);
}

/// The gate of protection keys. At any time one key is in use, the next is open already, and the
/// last is closed.
pub struct Keys<R>(pub R);

impl Key {
    /// What a [`KeyRegister`] holds when only this key is closed.
    pub const fn closed(self) -> u32 {
        0b11 << (2 * self.0)
    }
}

impl<R: KeyRegister> Gate for Keys<R> {
    fn key(&self, rotations: usize) -> Key {
        Key(R::FIRST.0 + (rotations % 3) as u8)
    }

    fn lasting_key(&self) -> Key {
        R::LASTING
    }

    fn close(&self, key: Key) {
        self.0.load_everywhere(key.closed());
    }
}
