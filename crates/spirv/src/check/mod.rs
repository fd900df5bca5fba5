//! Rewrites a program so that its kernels touch only their own arguments and variables.
//!
//! Nothing of the input is passed on. Each kernel is read into a form of our own, which has only the
//! instructions on a list, and a new module is written from that. `docs/checked-kernels.md` has the
//! argument for its safety.
//!
//! | Part | Its job |
//! | --- | --- |
//! | `lower` | Validates and inlines a kernel, and makes each pointer an object and an offset |
//! | `passes` | Takes values out of stack slots, and finds the one object of each access |
//! | `prove` | Finds the checks that always pass, and those that the host can settle |
//! | `guard` | Adds the other checks, and makes loops end and barriers meet after a fault |
//! | `emit` | Writes SPIR-V, in which nothing is undefined |
//! | `launch`, `fault` | What the host does before a launch, and after it |

mod emit;
mod fault;
mod guard;
mod ir;
mod launch;
mod lower;
mod passes;
mod prove;

use std::borrow::Cow;

pub use self::fault::FaultRecord;
use self::fault::Site;
pub use self::launch::{Argument, Extent, Shape, Verdict};
use self::lower::Program;
use self::prove::Plan;
use crate::error::{Result, unsupported};
use crate::limits::{self, Budget};
use crate::link::{Symbol, specialize};
use crate::{Error, ErrorKind, Input, Kernel, Module, ParameterKind, rewrite};

/// A program whose kernels are checked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checked {
    /// One module, without imports or specialisation constants. Variables keep their names.
    pub code: Vec<u8>,
    /// The kernels that are in it.
    pub kernels: Vec<CheckedKernel>,
    /// The kernels that can't be checked, and why. The errors don't repeat the name.
    pub refused: Vec<(String, Error)>,
}

/// What the host needs to launch a checked kernel.
///
/// The kernel takes its own arguments, then an [`Extent::word`] for each of the
/// [`bounded`](Self::bounded) ones, then a [`Verdict::mode`], and then the address of a
/// [`FaultRecord`].
#[derive(Clone, Debug)]
pub struct CheckedKernel {
    /// Its own parameters. Its variables are those of the checked module.
    pub signature: Kernel,
    bounded: Vec<usize>,
    plan: Plan,
    sites: Vec<Site>,
    /// The indices of the sites that a settled launch still has.
    left: Vec<usize>,
}

impl CheckedKernel {
    /// The parameters that point to global, constant or local memory, in order.
    pub fn bounded(&self) -> &[usize] {
        &self.bounded
    }

    /// The parameters whose values [`settle`](Self::settle) reads. A verdict holds while those, the
    /// extents and the shape stay the same.
    pub fn inputs(&self) -> &[usize] {
        &self.plan.inputs
    }

    /// Works out what follows from a launch's grid and arguments. It allocates only while a thread
    /// meets larger kernels than before.
    pub fn settle<'a>(&self, shape: &Shape, argument: impl Fn(usize) -> Argument<'a>) -> Verdict {
        match self.plan.holds(shape, &argument) {
            true => Verdict {
                is_settled: true,
                can_fault: !self.left.is_empty(),
            },
            false => self.unsettled(),
        }
    }

    /// The verdict that is right for any launch.
    pub fn unsettled(&self) -> Verdict {
        Verdict {
            is_settled: false,
            can_fault: !self.sites.is_empty(),
        }
    }

    /// What a launch still checks when the host has settled all that it can, in words.
    pub fn checks_left(&self) -> impl Iterator<Item = String> {
        self.left.iter().map(|&index| self.sites[index].to_string())
    }

    /// Says what went wrong, in one clause without the kernel's name. `element_size` gives the bytes
    /// in an element of a bounded parameter.
    pub fn explain(&self, record: &FaultRecord, element_size: impl Fn(usize) -> usize) -> String {
        record.explain(&self.sites, &element_size)
    }
}

/// Whether a flag for the driver's compiler leaves the checks alone. Those that promise finite
/// numbers, small buffers or the like don't.
pub fn allows_flag(flag: &str) -> bool {
    let level = flag.strip_prefix("-ze-opt-level=");
    level.is_some_and(|level| matches!(level, "0" | "1" | "2" | "O0" | "O1" | "O2"))
        || matches!(
            flag,
            "-g" | "-w"
                | "-ze-opt-disable"
                | "-ze-opt-large-register-file"
                | "-ze-opt-greater-than-4GB-buffer-required"
                | "-ze-intel-enable-auto-large-GRF-mode"
                | "-ze-take-global-address"
                | "-ze-fp32-correctly-rounded-divide-sqrt"
                | "-cl-opt-disable"
                | "-cl-mad-enable"
                | "-cl-denorms-are-zero"
                | "-cl-fp32-correctly-rounded-divide-sqrt"
        )
}

/// Links `inputs`, fixes their specialisation constants, and checks all their kernels.
///
/// # Errors
///
/// [`Invalid`](ErrorKind::Invalid) for malformed code; [`Unsupported`](ErrorKind::Unsupported) if the
/// program as a whole is past one of the [`limits`].
pub fn check(inputs: &[Input<'_>]) -> Result<Checked> {
    let modules = prepare(inputs)?;
    let budget = Budget::new();
    let program = Program::new(modules.iter().map(|m| &m.declarations).collect(), &budget)?;
    let mut writer = emit::Writer::new(&program.variables);
    let (mut kernels, mut refused) = (Vec::new(), Vec::new());
    for (index, module) in modules.iter().enumerate() {
        let entries = module.declarations.entry_points.iter();
        for (kernel, &(_, id)) in module.kernels().iter().zip(entries) {
            match check_kernel(&program, (index, id), kernel, &mut writer, &budget) {
                Ok(checked) => kernels.push(checked),
                Err(error) if error.kind() == ErrorKind::Unsupported && !budget.is_spent() => {
                    refused.push((kernel.name.clone(), error));
                }
                Err(error) => return Err(error.within(format_args!("kernel {:?}", kernel.name))),
            }
            writer.limit_size()?;
        }
    }
    let code = writer.finish();
    let written = Module::parse(&code).map_err(|error| error.within("once checked"))?;
    for (kernel, written) in kernels.iter_mut().zip(written.kernels()) {
        kernel.signature = Kernel {
            parameters: std::mem::take(&mut kernel.signature.parameters),
            ..written.clone()
        };
    }
    Ok(Checked {
        code,
        kernels,
        refused,
    })
}

/// The modules with their constants set, and without the mistakes of clang's back end.
fn prepare<'a>(inputs: &[Input<'a>]) -> Result<Vec<Cow<'a, Module>>> {
    let fitted = rewrite::fit(inputs, &rewrite::Target::with_version(1, 6))?;
    let each = inputs.iter().zip(fitted).map(|(input, fitted)| {
        let specialized = specialize(input)?;
        match fitted.code.filter(|_| fitted.lost_kernels.is_empty()) {
            None => Ok(specialized),
            Some(code) => {
                Module::specialized(crate::binary::words(&code)?, input.constants).map(Cow::Owned)
            }
        }
    });
    each.collect()
}

fn check_kernel(
    program: &Program<'_>,
    symbol: Symbol,
    kernel: &Kernel,
    writer: &mut emit::Writer<'_>,
    budget: &Budget,
) -> Result<CheckedKernel> {
    let is_pointer =
        |&index: &usize| matches!(kernel.parameters[index].kind, ParameterKind::Pointer { .. });
    let bounded: Vec<_> = (0..kernel.parameters.len()).filter(is_pointer).collect();
    if kernel.parameters.len() + bounded.len() + 2 > limits::PARAMETERS {
        return Err(unsupported!(
            "with a length for each pointer, it has more than {} parameters",
            limits::PARAMETERS - 2
        ));
    }
    let may_contract = program.may_contract(symbol)?;
    let mut function = lower::lower(program, symbol, kernel, budget)?;
    passes::resolve(&mut function, &program.variables, budget)?;
    let plan = prove::prove(&mut function, kernel, budget)?;
    let (sites, left) = guard::guard(&mut function, !plan.is_empty(), budget)?;
    writer.add_kernel(&mut function, kernel, may_contract, budget)?;
    Ok(CheckedKernel {
        signature: kernel.clone(),
        bounded,
        plan,
        sites,
        left,
    })
}
