//! Clamps the indices into buffers, as CubeCL's `launch` promises.
//!
//! CubeCL 0.11.4 has a pass for this, but it looks for an array where the IR has a pointer to one, and
//! so changes nothing. This finds the indices, and lets that pass rewrite them.

use cubecl::ir::dialect::memory::IndexOp;
use cubecl::ir::interfaces::aliasing::PointerExt;
use cubecl::ir::pliron::basic_block::BasicBlock;
use cubecl::ir::prelude::*;
use cubecl::ir::types::{PointerType, RuntimeArrayType};
use cubecl::post_processing::checked_io::CheckedIo;
use cubecl::prelude::{ExecutionMode, KernelDefinition};
use cubecl::{CompilationError, ir::NamedRewrite};
use cubecl_opt::passes::sroa::SROAPass;

use super::errors;

struct Clamp {
    /// The kernel's first block, whose arguments are its buffers.
    entry: Ptr<BasicBlock>,
    rewrite: CheckedIo,
}

impl NamedRewrite for Clamp {
    fn name(&self) -> &str {
        "clamp"
    }
}

impl MatchRewrite for Clamp {
    fn r#match(&mut self, ctx: &Context, op: Ptr<Operation>) -> bool {
        let index = Operation::get_op::<IndexOp>(op, ctx).filter(|index| index.checked(ctx));
        index.map(|index| index.base(ctx)).is_some_and(|base| {
            let ty = base.get_type(ctx).deref(ctx);
            let pointer = ty.downcast_ref::<PointerType>();
            pointer.is_some_and(|pointer| pointer.inner.deref(ctx).is::<RuntimeArrayType>())
                && base.get_root_defining_block(ctx) == Some(self.entry)
        })
    }

    fn rewrite(
        &mut self,
        ctx: &mut Context,
        rewriter: &mut MatchRewriter,
        op: Ptr<Operation>,
    ) -> Result<()> {
        self.rewrite.rewrite(ctx, rewriter, op)
    }
}

pub(super) fn clamp_indices(
    kernel: &KernelDefinition,
) -> std::result::Result<(), CompilationError> {
    let (settings, function) = (&kernel.settings, kernel.body.state().entry_func);
    if settings.execution_mode == ExecutionMode::Unchecked {
        return Ok(());
    }
    let (ctx, mut passes) = (kernel.body.ctx_mut(), Passes::default());
    // A slice is a struct until this takes it apart.
    passes.add_pass(SROAPass);
    passes.add_pass(MatchRewritePass::new(Clamp {
        entry: function.get_entry_block(ctx),
        rewrite: CheckedIo::new(settings.execution_mode, settings.kernel_name.clone()),
    }));
    let outcome = passes.run(
        function.get_operation(),
        ctx,
        &mut AnalysisManager::default(),
    );
    outcome.map(drop).map_err(errors::unsupported)
}
