//! The one copy from stored values to C order. Bounds are checked once, before the loops.

use std::ptr::copy_nonoverlapping;

use smallvec::SmallVec;

use super::{Layout, Swap, View};
use crate::grid::Take;

/// A packed C-order array to write to.
pub struct CopyTarget<'a> {
    pub start: *mut u8,
    pub shape: &'a [u64],
    pub item: usize,
}

/// The size of a packed array.
///
/// # Panics
///
/// If it is too large to state.
pub fn packed_len(shape: &[u64], item: usize) -> usize {
    let times = |len: usize, &edge: &u64| len.checked_mul(edge.try_into().ok()?);
    let len = if shape.contains(&0) { Some(0) } else { shape.iter().try_fold(item, times) };
    len.expect("an array's size was checked against a limit")
}

/// One loop of the copy, as byte offsets into the source and the target.
enum Loop {
    Even { len: usize, from: isize, to: isize },
    Listed(Vec<(isize, isize)>),
}

impl Loop {
    fn source_stride(&self) -> usize {
        match self {
            Self::Even { from, .. } => from.unsigned_abs(),
            Self::Listed(offsets) => offsets[1].0.abs_diff(offsets[0].0),
        }
    }
}

/// Copies the elements that `takes` names.
///
/// # Safety
///
/// `target.start` must be valid for writes of the whole target, and nothing else may use the
/// positions that `takes` names during the call.
pub unsafe fn copy(view: &View, takes: &[Take], target: &CopyTarget) {
    let CopyTarget { shape, item, .. } = *target;
    assert!(takes.len() == shape.len() && takes.len() == view.layout.strides.len());
    let hull = view.layout.hull(takes, item);
    assert!(hull.start < hull.end && hull.end <= view.bytes.len() as u64, "a take leaves its view");

    let packed = Layout::c_order(shape, item);
    let (mut from, mut to) = (view.layout.offset as isize, 0);
    let mut loops: SmallVec<[Loop; 4]> = SmallVec::new();
    for (axis, take) in takes.iter().enumerate() {
        let strides = (view.layout.strides[axis] as isize, packed.strides[axis] as isize);
        let is_inside = take.target_hull().is_some_and(|targets| targets.end <= shape[axis]);
        assert!(is_inside, "a take leaves its target");
        let offsets =
            |n: u64| (take.source(n) as isize * strides.0, take.target(n) as isize * strides.1);
        let len = take.len();
        if len > 1 && take.step().is_none() {
            let sources = take.source(0)..=take.last_source();
            assert!((0..len).all(|n| sources.contains(&take.source(n))), "a take is not sorted");
            loops.push(Loop::Listed((0..len).map(offsets).collect()));
            continue;
        }
        let first = offsets(0);
        (from, to) = (from + first.0, to + first.1);
        if len > 1 {
            let second = offsets(1);
            push_merged(&mut loops, len as usize, second.0 - first.0, second.1 - first.1);
        }
    }
    let single = Loop::Even { len: 1, from: item as isize, to: item as isize };
    let row = loops.pop().unwrap_or(single);
    // Rows of a transposed chunk that share cache lines are then copied one after another.
    if row.source_stride() > item {
        loops.sort_by_key(|outer| std::cmp::Reverse(outer.source_stride()));
    }
    let (from, to) = (view.bytes.as_ptr().wrapping_offset(from), target.start.wrapping_offset(to));
    // SAFETY: the assertions above put every element inside the view and inside the target.
    unsafe {
        match item {
            1 => RowCopier::<1> { row, item, swap: view.swap }.all(&loops, from, to),
            2 => RowCopier::<2> { row, item, swap: view.swap }.all(&loops, from, to),
            4 => RowCopier::<4> { row, item, swap: view.swap }.all(&loops, from, to),
            8 => RowCopier::<8> { row, item, swap: view.swap }.all(&loops, from, to),
            _ => RowCopier::<0> { row, item, swap: view.swap }.all(&loops, from, to),
        }
    }
}

/// Adds an inner loop, folding it into the one outside it where the two make one stride.
fn push_merged(loops: &mut SmallVec<[Loop; 4]>, len: usize, from: isize, to: isize) {
    match loops.last_mut() {
        Some(Loop::Even { len: outer, from: outer_from, to: outer_to })
            if (*outer_from, *outer_to) == (from * len as isize, to * len as isize) =>
        {
            (*outer, *outer_from, *outer_to) = (*outer * len, from, to);
        }
        _ => loops.push(Loop::Even { len, from, to }),
    }
}

/// The innermost loop, compiled for elements of `N` bytes, or of any size if `N` is zero.
struct RowCopier<'a, const N: usize> {
    row: Loop,
    item: usize,
    swap: &'a Swap,
}

impl<const N: usize> RowCopier<'_, N> {
    /// # Safety
    ///
    /// Every element that the loops reach must be readable at `from` and ours to write at `to`.
    unsafe fn all(&self, outer: &[Loop], from: *const u8, to: *mut u8) {
        let Some((outermost, rest)) = outer.split_first() else {
            // SAFETY: as the caller promised.
            return unsafe { self.one(from, to) };
        };
        each(outermost, from, to, |from, to| {
            // SAFETY: as the caller promised.
            unsafe { if rest.is_empty() { self.one(from, to) } else { self.all(rest, from, to) } }
        });
    }

    /// # Safety
    ///
    /// As for [`Self::all`].
    #[inline(always)]
    unsafe fn one(&self, source: *const u8, target: *mut u8) {
        let item = if N == 0 { self.item } else { N };
        let size = item as isize;
        // SAFETY: each arm touches exactly the elements of the row.
        unsafe {
            let element = |from: *const u8, to: *mut u8| copy_nonoverlapping(from, to, item);
            let swap = |at: *mut u8, len| self.swap.apply(std::slice::from_raw_parts_mut(at, len));
            // Constant strides let the compiler vectorise the common cases.
            match self.row {
                Loop::Even { len, from, to } if to == size && from == size => {
                    copy_nonoverlapping(source, target, len * item);
                }
                Loop::Even { len, from: 0, to } if to == size && N > 0 => {
                    let row = std::slice::from_raw_parts_mut(target.cast::<[u8; N]>(), len);
                    row.fill(source.cast::<[u8; N]>().read());
                }
                Loop::Even { len, from, to } if to == -size && from == size => {
                    each(&Loop::Even { len, from: size, to: -size }, source, target, element);
                }
                _ => each(&self.row, source, target, element),
            }
            match self.row {
                _ if matches!(self.swap, Swap::None) => {}
                Loop::Even { len, to, .. } if to.abs() == size => {
                    swap(target.offset(to.min(0) * (len as isize - 1)), len * item);
                }
                _ => each(&self.row, source, target, |_, to| swap(to, item)),
            }
        }
    }
}

#[inline(always)]
fn each(
    steps: &Loop,
    source: *const u8,
    target: *mut u8,
    mut visit: impl FnMut(*const u8, *mut u8),
) {
    let mut at =
        |from: isize, to: isize| visit(source.wrapping_offset(from), target.wrapping_offset(to));
    match *steps {
        Loop::Even { len, from, to } => (0..len as isize).for_each(|n| at(n * from, n * to)),
        Loop::Listed(ref offsets) => offsets.iter().for_each(|&(from, to)| at(from, to)),
    }
}

/// Appends the first `item` bytes of each element. The common sizes need no call for each.
#[inline]
pub fn append<'a>(
    to: &mut Vec<u8>,
    elements: impl ExactSizeIterator<Item = &'a [u8]>,
    item: usize,
) {
    let start = to.len();
    to.resize(start + elements.len() * item, 0);
    match item {
        4 => fill::<4>(&mut to[start..], elements, item),
        8 => fill::<8>(&mut to[start..], elements, item),
        _ => fill::<0>(&mut to[start..], elements, item),
    }
}

#[inline]
fn fill<'a, const N: usize>(to: &mut [u8], elements: impl Iterator<Item = &'a [u8]>, item: usize) {
    let item = if N == 0 { item } else { N };
    for (place, element) in to.chunks_exact_mut(item).zip(elements) {
        place.copy_from_slice(&element[..item]);
    }
}
