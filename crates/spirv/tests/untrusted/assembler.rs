//! Writes modules that no compiler would. The tests and the `growth` benchmark share it.

#![allow(dead_code)]

use spirv::{
    AddressingModel, Capability, Decoration, ExecutionModel, LinkageType, MemoryModel, Op,
    StorageClass,
};

/// Ids that every module has. `OUT` is the kernel's parameter, a `global uint*`.
pub const VOID: u32 = 1;
pub const BOOL: u32 = 2;
pub const UINT: u32 = 3;
pub const GLOBAL_POINTER: u32 = 4;
pub const PRIVATE_POINTER: u32 = 5;
const SIGNATURE: u32 = 6;
pub const OUT: u32 = 7;
const KERNEL: u32 = 8;

/// A module of one kernel, whose body is being written.
pub struct Assembler {
    pub name: String,
    declarations: Vec<u32>,
    body: Vec<u32>,
    functions: Vec<u32>,
    bound: u32,
}

fn push(words: &mut Vec<u32>, op: Op, operands: &[u32]) {
    words.push((operands.len() as u32 + 1) << 16 | op as u32);
    words.extend(operands);
}

pub fn string(text: &str) -> Vec<u32> {
    let padded = [text.as_bytes(), &[0; 4]].concat();
    padded
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u32::from_le_bytes)
        .collect()
}

impl Assembler {
    pub fn new() -> Self {
        let (declarations, body, functions) = Default::default();
        let mut module = Self {
            name: "k".into(),
            declarations,
            body,
            functions,
            bound: KERNEL + 1,
        };
        module.declare(Op::TypeVoid, &[VOID]);
        module.declare(Op::TypeBool, &[BOOL]);
        module.declare(Op::TypeInt, &[UINT, 32, 0]);
        module.declare(
            Op::TypePointer,
            &[GLOBAL_POINTER, StorageClass::CrossWorkgroup as u32, UINT],
        );
        module.declare(
            Op::TypePointer,
            &[PRIVATE_POINTER, StorageClass::Function as u32, UINT],
        );
        module.declare(Op::TypeFunction, &[SIGNATURE, VOID, GLOBAL_POINTER]);
        let entry = module.id();
        module.code(Op::Label, &[entry]);
        module
    }

    pub fn id(&mut self) -> u32 {
        self.bound += 1;
        self.bound - 1
    }

    pub fn declare(&mut self, op: Op, operands: &[u32]) {
        push(&mut self.declarations, op, operands);
    }

    pub fn ty(&mut self, op: Op, operands: &[u32]) -> u32 {
        let id = self.id();
        self.declare(op, &[&[id], operands].concat());
        id
    }

    pub fn constant(&mut self, value: u32) -> u32 {
        let id = self.id();
        self.declare(Op::Constant, &[UINT, id, value]);
        id
    }

    pub fn code(&mut self, op: Op, operands: &[u32]) {
        push(&mut self.body, op, operands);
    }

    pub fn value(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        self.code(op, &[&[ty, id], operands].concat());
        id
    }

    /// A value that differs between work-items.
    pub fn ticket(&mut self) -> u32 {
        let one = self.constant(1);
        self.value(Op::AtomicIIncrement, UINT, &[OUT, one, one])
    }

    /// Defines a function with the kernel's signature, and returns its id. It calls each of
    /// `callees`, which may be the next id, its own.
    pub fn function(&mut self, callees: &[u32]) -> u32 {
        let [function, parameter, label] = [(); 3].map(|()| self.id());
        push(
            &mut self.functions,
            Op::Function,
            &[VOID, function, 0, SIGNATURE],
        );
        push(
            &mut self.functions,
            Op::FunctionParameter,
            &[GLOBAL_POINTER, parameter],
        );
        push(&mut self.functions, Op::Label, &[label]);
        for &callee in callees {
            let result = self.id();
            push(
                &mut self.functions,
                Op::FunctionCall,
                &[VOID, result, callee, parameter],
            );
        }
        push(&mut self.functions, Op::Return, &[]);
        push(&mut self.functions, Op::FunctionEnd, &[]);
        function
    }

    /// Declares a function that another module, or the translator, must supply.
    pub fn import(&mut self, name: &str, result: u32, parameters: &[u32]) -> u32 {
        let signature = self.ty(Op::TypeFunction, &[&[result], parameters].concat());
        let (function, linkage) = (self.id(), Decoration::LinkageAttributes as u32);
        let decoration = [
            &[function, linkage],
            &string(name)[..],
            &[LinkageType::Import as u32],
        ];
        self.declare(Op::Decorate, &decoration.concat());
        push(
            &mut self.functions,
            Op::Function,
            &[result, function, 0, signature],
        );
        for &ty in parameters {
            let parameter = self.id();
            push(&mut self.functions, Op::FunctionParameter, &[ty, parameter]);
        }
        push(&mut self.functions, Op::FunctionEnd, &[]);
        function
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut words = vec![spirv::MAGIC_NUMBER, 0x1_0200, 0, self.bound, 0];
        push(&mut words, Op::Capability, &[Capability::Kernel as u32]);
        push(
            &mut words,
            Op::MemoryModel,
            &[
                AddressingModel::Physical64 as u32,
                MemoryModel::OpenCL as u32,
            ],
        );
        push(
            &mut words,
            Op::EntryPoint,
            &[
                vec![ExecutionModel::Kernel as u32, KERNEL],
                string(&self.name),
            ]
            .concat(),
        );
        words.extend(self.declarations.iter().chain(&self.functions));
        push(&mut words, Op::Function, &[VOID, KERNEL, 0, SIGNATURE]);
        push(&mut words, Op::FunctionParameter, &[GLOBAL_POINTER, OUT]);
        words.extend(&self.body);
        push(&mut words, Op::Return, &[]);
        push(&mut words, Op::FunctionEnd, &[]);
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }
}

/// A real module with up to three words changed.
pub fn with_changed_words(module: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let bytes = module.as_chunks().0;
    let mut words: Vec<u32> = bytes.iter().copied().map(u32::from_le_bytes).collect();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(8..words.len());
        words[at] = match random.u8(..3) {
            0 => words[at - random.usize(1..8)],
            // In an instruction's first word, this is another opcode with the same length.
            1 => words[at] & !0xffff | random.u32(..404),
            _ => random.u32(..100),
        };
    }
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}
