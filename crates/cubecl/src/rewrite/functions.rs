//! Turns `GLSL.std.450` and Vulkan's `printf` into `OpenCL.std`, and spells out what that has only for
//! short vectors, or Intel's compiler only for scalars.

use async_ze::Result;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{CLOp, GLOp, Op, StorageClass, Word};

use super::writer::ids;
use super::{Rewriter, id_at, unsupported};

/// The function that takes the same operands and gives the same result.
fn twin(function: GLOp) -> Option<CLOp> {
    macro_rules! twins {
        ($($shader:ident $kernel:ident),*) => {
            match function {
                $(GLOp::$shader => Some(CLOp::$kernel),)*
                _ => None,
            }
        };
    }
    twins!(
        Acos acos, Acosh acosh, Asin asin, Asinh asinh, Atan atan, Atan2 atan2, Atanh atanh, Ceil ceil,
        Cos cos, Cosh cosh, Degrees degrees, Exp exp, FAbs fabs, FClamp fclamp, FMax fmax, FMin fmin,
        Floor floor, Fma fma, InverseSqrt rsqrt, Log log, Pow pow, Radians radians, Round rint,
        SAbs s_abs, SClamp s_clamp, SMax s_max, SMin s_min, Sin sin, Sinh sinh, Sqrt sqrt, Tan tan,
        Tanh tanh, Trunc trunc, UClamp u_clamp, UMax u_max, UMin u_min
    )
}

impl Rewriter<'_> {
    /// Returns the result of an `OpExtInst`, if it has one.
    pub(super) fn extended(&mut self, call: &Instruction) -> Result<Option<Word>> {
        let set = self.definition(id_at(call, 0)).operands[0].unwrap_literal_string();
        let number = call.operands[1].unwrap_literal_ext_inst_integer();
        let operands: Vec<_> = call.operands[2..]
            .iter()
            .map(Operand::unwrap_id_ref)
            .collect();
        match (set, GLOp::from_u32(number)) {
            ("GLSL.std.450", Some(function)) => {
                let ty = self.result_type(call)?;
                self.function(function, ty, &operands).map(Some)
            }
            ("NonSemantic.DebugPrintf", _) => {
                self.print(operands[0], &operands[1..]).map(|()| None)
            }
            _ => Err(unsupported(format_args!("instruction {number} of {set}"))),
        }
    }

    fn copy_all(&mut self, values: &[Word]) -> Result<Vec<Word>> {
        values.iter().map(|&value| self.copy(value)).collect()
    }

    fn function(&mut self, function: GLOp, ty: Word, operands: &[Word]) -> Result<Word> {
        let values = self.copy_all(operands)?;
        if let Some(twin) = twin(function) {
            return Ok(self.out.call(twin, ty, &values));
        }
        let (x, of) = (values[0], self.type_of(operands[0]));
        let (element, lanes) = self.lanes(of);
        let is_words = self.bits(element) == Some(32);
        Ok(match function {
            GLOp::Length => self.length(of, x)?,
            GLOp::Normalize => {
                let length = self.length(of, x)?;
                let length = self.out.splat(ty, lanes, length);
                self.out.emit(Op::FDiv, ty, &[x, length])
            }
            // Both give -1 if no bit is set.
            GLOp::FindUMsb if is_words => self.highest_bit(ty, lanes, x),
            GLOp::FindILsb if is_words => {
                let negated = self.out.emit(Op::SNegate, ty, &[x]);
                let lowest = self.out.emit(Op::BitwiseAnd, ty, &[x, negated]);
                self.highest_bit(ty, lanes, lowest)
            }
            _ => return Err(unsupported(format_args!("{function:?} of this type"))),
        })
    }

    fn highest_bit(&mut self, ty: Word, lanes: u32, x: Word) -> Word {
        let (zeros, last) = (self.out.call(CLOp::clz, ty, &[x]), self.out.word(31));
        let last = self.out.splat(ty, lanes, last);
        self.out.emit(Op::ISub, ty, &[last, zeros])
    }

    fn length(&mut self, of: Word, x: Word) -> Result<Word> {
        let (square, element) = (self.dot(of, x, x)?, self.copy(self.lanes(of).0)?);
        Ok(self.out.call(CLOp::sqrt, element, &[square]))
    }

    /// The dot product of two of the kernel's values, whose type in the shader is `of`.
    pub(super) fn dot(&mut self, of: Word, x: Word, y: Word) -> Result<Word> {
        let (element, lanes) = self.lanes(of);
        let (multiply, add) = match self.op(element) {
            Op::TypeFloat => (Op::FMul, Op::FAdd),
            _ => (Op::IMul, Op::IAdd),
        };
        let (ty, element) = (self.copy(of)?, self.copy(element)?);
        let products = self.out.emit(multiply, ty, &[x, y]);
        if lanes == 1 {
            return Ok(products);
        }
        let first = self.out.extract(element, products, 0);
        Ok((1..lanes).fold(first, |sum, lane| {
            let product = self.out.extract(element, products, lane);
            self.out.emit(add, element, &[sum, product])
        }))
    }

    /// The index of an operand that is a vector of the result's type.
    pub(super) fn vector_operand(&self, instruction: &Instruction) -> Option<usize> {
        let ty = instruction.result_type.filter(|&ty| self.lanes(ty).1 > 1)?;
        let has_it =
            |operand: &Operand| matches!(*operand, Operand::IdRef(id) if self.type_of(id) == ty);
        instruction.operands.iter().position(has_it)
    }

    /// Applies an instruction to each lane of the operand at `index`.
    pub(super) fn lane_by_lane(&mut self, instruction: &Instruction, index: usize) -> Result<Word> {
        let (element, lanes) = self.lanes(self.type_of(id_at(instruction, index)));
        let (ty, element) = (self.result_type(instruction)?, self.copy(element)?);
        let mut operands = self.operands(&instruction.operands)?;
        let (vector, out) = (operands[index].unwrap_id_ref(), &mut self.out);
        let results = Vec::from_iter((0..lanes).map(|lane| {
            operands[index] = Operand::IdRef(out.extract(element, vector, lane));
            out.emit_with(instruction.class.opcode, element, operands.clone())
        }));
        Ok(out.emit(Op::CompositeConstruct, ty, &results))
    }

    fn print(&mut self, format: Word, operands: &[Word]) -> Result<()> {
        let text = self.definition(format).operands[0].unwrap_literal_string();
        let (values, out) = (self.copy_all(operands)?, &mut self.out);
        let (byte, word, zero) = (out.integer(8), out.integer(32), out.word(0));
        let letter = |letter: u8| {
            out.global(
                Op::Constant,
                Some(byte),
                vec![Operand::LiteralBit32(letter.into())],
            )
        };
        let letters: Vec<_> = text.bytes().chain([0]).map(letter).collect();
        let len = out.word(letters.len() as u32);
        let array = out.global(Op::TypeArray, None, ids(&[byte, len]));
        let text = out.global(Op::ConstantComposite, Some(array), ids(&letters));
        let text = out.variable(StorageClass::UniformConstant, array, Some(text));
        let pointer = out.pointer(StorageClass::UniformConstant, byte);
        let start = out.emit(Op::InBoundsPtrAccessChain, pointer, &[text, zero, zero]);
        out.call(CLOp::printf, word, &[vec![start], values].concat());
        Ok(())
    }
}
