//! An allocator for many small blocks. The host makes one allocation here for each string of a request, and with the
//! standard allocator that takes longer than deciding does.
//!
//! With `talc` or `rlsf` in its place, 10,000 differently tagged steps use 40% more fuel.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;

/// A block's size is a multiple of this, and so is its address.
const GRAIN: usize = 8;
const CLASSES: usize = 32;
const CHUNK: Layout = Layout::new::<[u64; 2048]>();

#[global_allocator]
static HEAP: Heap =
    Heap { free: [const { Cell::new(null_mut()) }; CLASSES], next: Cell::new(null_mut()), left: Cell::new(0) };

/// Cuts small blocks from chunks, and keeps a free list for each size. Larger blocks go to the standard allocator.
struct Heap {
    /// For each size, a list of free blocks, each of which starts with the address of the next.
    free: [Cell<*mut u8>; CLASSES],
    /// What is not yet cut of the last chunk.
    next: Cell<*mut u8>,
    left: Cell<usize>,
}

// SAFETY: a component has one thread.
unsafe impl Sync for Heap {}

impl Heap {
    fn list(&self, layout: Layout) -> Option<&Cell<*mut u8>> {
        self.free.get(layout.size().wrapping_sub(1) / GRAIN).filter(|_| layout.align() <= GRAIN)
    }
}

// SAFETY: a block is cut once from a chunk that is never freed, and is aligned and large enough for a pointer. It is on
// its size's list only between `dealloc` and `alloc`. A layout alone decides whose block it is.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(list) = self.list(layout) else { return unsafe { System.alloc(layout) } };
        if !list.get().is_null() {
            return list.replace(unsafe { list.get().cast::<*mut u8>().read() });
        }
        let size = layout.size().next_multiple_of(GRAIN);
        if self.left.get() < size {
            let chunk = unsafe { System.alloc(CHUNK) };
            if chunk.is_null() {
                return chunk;
            }
            self.next.set(chunk);
            self.left.set(CHUNK.size());
        }
        self.left.set(self.left.get() - size);
        self.next.replace(unsafe { self.next.get().add(size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match self.list(layout) {
            Some(list) => unsafe { block.cast::<*mut u8>().write(list.replace(block)) },
            None => unsafe { System.dealloc(block, layout) },
        }
    }
}
