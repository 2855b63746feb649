// SPDX-License-Identifier: GPL-2.0
//! The profiles that most tests boot.

/// The layers as they ship: with their fast paths, and without lockdep.
pub const EVERY_LAYER: &str = "shipped";
/// The same image, for the controls and for what needs no layer.
pub const LAYERS_OFF: &str = "shipped_off";
