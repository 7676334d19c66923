//! Selects instructions for the loads and stores of vectors.

use crystal_loops::{Access, Cell, Lane, Value};
use iced_x86::Code::{self, *};

use super::code::*;
use super::opcodes::*;
use super::select::Selector;

/// With 512 bits, for cells of 1, 2, 4 and 8 bytes.
const MASKED_LOADS: [Code; 4] = [
    EVEX_Vpmovzxbd_zmm_k1z_xmmm128,
    EVEX_Vmovdqu16_zmm_k1z_zmmm512,
    EVEX_Vmovdqu32_zmm_k1z_zmmm512,
    EVEX_Vmovdqu64_zmm_k1z_zmmm512,
];
const MASKED_STORES: [Code; 4] = [
    EVEX_Vpmovdb_xmmm128_k1z_zmm,
    EVEX_Vmovdqu16_zmmm512_k1z_zmm,
    EVEX_Vmovdqu32_zmmm512_k1z_zmm,
    EVEX_Vmovdqu64_zmmm512_k1z_zmm,
];

impl Selector<'_> {
    fn loaded(&mut self, memory: Operand) -> Virtual {
        let register = self.program.fresh(Class::Vector);
        self.copy(register, memory);
        register
    }

    pub fn load_vector(&mut self, Access { address, cell, mask }: Access, lane: Lane) -> Virtual {
        let memory = self.memory(address);
        if address.index.is_some_and(|index| self.function.type_of(index).lane().is_some()) {
            return self.gather(memory, mask, lane);
        }
        match mask {
            None if cell == Cell::Bool => {
                self.apply([VEX_Vpmovzxbd_ymm_xmmm64, EVEX_Vpmovzxbd_zmm_k1z_xmmm128], &[memory])
            }
            None => self.loaded(memory),
            Some(mask) if self.program.is_wide() => {
                let code = MASKED_LOADS[cell.bytes().ilog2() as usize];
                let under = self.under(mask, true);
                self.make(Class::Vector, code, &[memory, under])
            }
            Some(mask) => {
                let (code, mask) =
                    (sized(lane, VEX_Vpmaskmovd_ymm_ymm_m256, VEX_Vpmaskmovq_ymm_ymm_m256), self.get(mask));
                self.make(Class::Vector, code, &[mask.read(), memory])
            }
        }
    }

    /// A gather clears its mask as it goes, so it gets a copy.
    fn gather(&mut self, memory: Operand, mask: Option<Value>, lane: Lane) -> Virtual {
        let wide = self.program.is_wide();
        let mask = match mask.map(|mask| if wide { self.mask(mask) } else { self.get(mask) }) {
            Some(mask) => self.duplicate(mask),
            None if wide => {
                let ones = self.constant(lane, |_| -1);
                self.make(Class::Mask, EVEX_Vpmovd2m_kr_zmm, &[ones.read()])
            }
            None => self.filled(lane, -1),
        };
        let result = self.filled(lane, 0);
        let narrow = [VEX_Vpgatherdd_ymm_vm32y_ymm, EVEX_Vpgatherdd_zmm_k1_vm32z];
        let code = self.code(sized(lane, narrow, [VEX_Vpgatherqq_ymm_vm64y_ymm, EVEX_Vpgatherqq_zmm_k1_vm64z]));
        let mask = if wide { Operand::Under { mask, role: Role::Update, zeroing: false } } else { mask.update() };
        self.emit(code, &[result.update(), memory, mask]);
        result
    }

    pub fn store_vector(&mut self, Access { address, cell, mask }: Access, value: Value) {
        let (lane, memory, vector) = (self.lane(value), self.memory(address), self.get(value));
        match (mask, self.program.is_wide()) {
            (None, true) if cell == Cell::Bool => self.emit(EVEX_Vpmovdb_xmmm128_k1z_zmm, &[memory, vector.read()]),
            (_, false) if cell == Cell::Bool => {
                let (upper, packed) = (self.upper(vector), self.program.fresh(Class::Vector));
                let [write, read, lower, upper] =
                    [packed.write(), packed.read(), vector.read(), upper.read()].map(|part| part.low(16));
                self.emit(VEX_Vpackssdw_xmm_xmm_xmmm128, &[write, lower, upper]);
                self.emit(VEX_Vpacksswb_xmm_xmm_xmmm128, &[write, read, read]);
                self.emit(VEX_Vmovq_xmmm64_xmm, &[memory, read]);
            }
            (None, _) => self.program.lines.push(self.program.store(memory, vector)),
            (Some(mask), true) => {
                let code = MASKED_STORES[cell.bytes().ilog2() as usize];
                let under = self.under(mask, false);
                self.emit(code, &[memory, vector.read(), under]);
            }
            (Some(mask), false) => {
                let (code, mask) =
                    (sized(lane, VEX_Vpmaskmovd_m256_ymm_ymm, VEX_Vpmaskmovq_m256_ymm_ymm), self.get(mask));
                self.emit(code, &[memory, mask.read(), vector.read()]);
            }
        }
    }
}
