//! The parts of a random program that use groups, scratch and parameters.

use async_ze::{Error, Operand, Parameter, Recorder};

use super::ops::{LEN, Launch, Op, Span};
use super::{Program, Recorded};
use crate::common::*;

/// The elements of a buffer parameter, and of each span of a recording that has those.
const PARAMETER_LEN: usize = LEN / 4;
const SPAN_LEN: usize = PARAMETER_LEN / 2;

/// A recording whose launches all take one scalar parameter, and some of whose spans are parts of
/// buffer parameters.
pub struct Parameterised {
    recorded: Recorded,
    scalar: Parameter<u32>,
    buffers: Vec<Parameter<Buffer<u32>>>,
    /// For the source and the destination of each command, its parameter and its start in that.
    feeds: Vec<[Option<(usize, usize)>; 2]>,
}

/// The source of a command if it has one, and its destination.
fn spans(op: &mut Op) -> [Option<&mut Span>; 2] {
    match op {
        Op::Write(to, _) | Op::Fill(to, _) => [None, Some(to)],
        Op::Copy(from, to) | Op::Launch(Launch { from, to, .. }) => [Some(from), Some(to)],
    }
}

fn part_of(value: &Span, start: usize) -> Span {
    let start = value.range.start + start;
    Span {
        buffer: value.buffer,
        range: start..start + SPAN_LEN,
    }
}

fn is_valid(op: &mut Op) -> bool {
    match spans(op) {
        [Some(from), Some(to)] => from.is_apart(to),
        _ => true,
    }
}

impl Program<'_> {
    /// Records a command on these buffers, which half of the time takes a way through scratch.
    fn add(
        &mut self,
        recorder: &mut Recorder,
        op: &Op,
        (k, [from, to]): (impl Operand<u32>, [Option<Buffer<u32>>; 2]),
    ) {
        let (to, mut from) = (to.unwrap(), from);
        if let Some(from) = from.as_mut().filter(|_| self.random.bool()) {
            // Adding to scratch copies into it only if it reads as zeros.
            let staged = recorder
                .scratch(from.len() + self.random.usize(0..3))
                .unwrap();
            let staged = staged.slice(staged.len() - from.len()..).unwrap();
            recorder.launch(&self.bench.mix, from.len(), (0, from, &staged));
            *from = staged;
        }
        match op {
            Op::Write(_, values) => _ = recorder.write(&to, values.clone()),
            Op::Fill(_, value) => _ = recorder.fill(&to, *value),
            Op::Copy(..) => _ = recorder.copy(&from.unwrap(), &to),
            Op::Launch(it) => {
                recorder.launch_with(self.kernel(it), it.grid(), (k, &from.unwrap(), &to));
            }
        }
    }

    /// Enqueues a few commands as a group, which is sometimes refused after its last step.
    pub(super) fn group(&mut self) {
        let count = self.random.usize(0..5);
        let mut ops: Vec<_> = (0..count).map(|_| self.op()).collect();
        let is_refused = self.has_failures && self.random.u8(0..4) == 0;
        let target = self.queue(self.devices);
        let submission = target.queue.group("random", |recorder| {
            for op in &mut ops {
                let buffers = spans(op).map(|span| Some(self.slice(span?)));
                let k = if let Op::Launch(it) = op { it.k } else { 0 };
                self.add(recorder, op, (k, buffers));
            }
            match is_refused {
                true => Err(Error::new(ErrorKind::InvalidArgument, "it is refused")),
                false => Ok(()),
            }
        });
        match is_refused {
            true => self.refused(&Vec::from_iter(&ops), submission),
            false => self.admitted(&Vec::from_iter(&ops), &target, submission),
        }
    }

    fn record_with_parameters(&mut self) -> Parameterised {
        let values = [(); 3].map(|()| Span::random(&mut self.random, PARAMETER_LEN));
        let buffers = (values.iter()).map(|value| Parameter::buffer(&self.slice(value)));
        let (scalar, buffers) = (Parameter::scalar(0), buffers.collect::<Vec<_>>());
        let (mut recorder, mut ops, mut feeds) = (self.device().record(), Vec::new(), Vec::new());
        let spreads = self.random.u8(0..4) == 0;
        while ops.len() < 6 {
            let mut op = Op::of_len(&mut self.random, SPAN_LEN, self.checked.is_some());
            let (mut feed, mut given) = ([None; 2], [None, None]);
            for (side, span) in spans(&mut op).into_iter().enumerate() {
                let Some(span) = span else { continue };
                let (parameter, start) = (self.random.usize(0..4), self.random.usize(0..=SPAN_LEN));
                given[side] = Some(match buffers.get(parameter) {
                    Some(buffer) => {
                        feed[side] = Some((parameter, start));
                        *span = part_of(&values[parameter], start);
                        buffer.slice(start..start + SPAN_LEN).unwrap()
                    }
                    None => self.slice(span),
                });
            }
            if !is_valid(&mut op) {
                continue;
            }
            if let Op::Launch(it) = &mut op {
                it.k = 0;
            }
            if spreads {
                recorder.on(&self.device());
            }
            self.add(&mut recorder, &op, (&scalar, given));
            ops.push((op, None));
            feeds.push(feed);
        }
        let buffer = wait(recorder).unwrap();
        Parameterised {
            recorded: Recorded { buffer, ops },
            scalar,
            buffers,
            feeds,
        }
    }

    /// Sets some parameters at once, to buffers that often overlap others, and replays the result.
    pub(super) fn set_parameters(&mut self) {
        let kept = self.parameterised.take();
        let kept = kept.filter(|_| self.random.u8(0..6) != 0);
        let mut it = kept.unwrap_or_else(|| self.record_with_parameters());
        let (mut ops, mut update) = (it.recorded.ops.clone(), it.recorded.buffer.update());
        let k = self.random.u32(..);
        for (op, _) in &mut ops {
            if let Op::Launch(launch) = op {
                (launch.k, update) = (k, update.set(&it.scalar, k));
            }
        }
        for (index, parameter) in it.buffers.iter().enumerate() {
            let (value, mut is_used) = (Span::random(&mut self.random, PARAMETER_LEN), false);
            if self.random.bool() {
                continue;
            }
            for ((op, _), feed) in ops.iter_mut().zip(&it.feeds) {
                for (span, feed) in spans(op).into_iter().zip(feed) {
                    if let (Some(span), Some((_, start))) = (span, feed.filter(|it| it.0 == index))
                    {
                        (*span, is_used) = (part_of(&value, start), true);
                    }
                }
            }
            if is_used {
                update = update.set(parameter, &self.slice(&value));
            }
        }
        let buffer = update.finish();
        if ops.iter_mut().all(|(op, _)| is_valid(op)) {
            it.recorded = Recorded { buffer, ops };
        }
        self.replay(it.recorded.clone());
        self.parameterised = Some(it);
    }
}
