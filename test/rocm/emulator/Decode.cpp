// Turns machine code into instructions, by way of the text that LLVM's disassembler gives it.
#include "test/rocm/emulator/Opcodes.h"

#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>
#include <llvm/ADT/StringExtras.h>

#include <cstring>

namespace onnxrule::emulator {
namespace {

using Kind = Operand::Kind;
using llvm::StringRef;

const Opcodes &opcodes() {
  static const Opcodes table = [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUDisassembler();
    Opcodes all;
    for (auto add : {addScalarOpcodes, addIntegerOpcodes, addFloatOpcodes, addMemoryOpcodes, addCrossLaneOpcodes})
      add(all);
    return all;
  }();
  return table;
}

int parseInteger(StringRef text) {
  int64_t value = 0;
  if (text.getAsInteger(0, value))
    throw Fault("'" + text.str() + "' is not known");
  return static_cast<int>(value);
}

/// One operation in the assembler's syntax.
struct Syntax {
  explicit Syntax(StringRef text) {
    auto [word, rest] = text.trim().split(' ');
    word.consume_back("_e32") || word.consume_back("_e64");
    name = word;
    for (bool isOperand = true; !rest.empty(); isOperand = word.ends_with(",")) {
      std::tie(word, rest) = rest.split(' ');
      if (isOperand)
        operands.push_back(word.rtrim(','));
      else
        modifiers.insert(word.split(':'));
    }
  }

  /// Each modifier must be taken by something that knows it.
  std::optional<StringRef> take(StringRef modifier) {
    auto node = modifiers.extract(modifier);
    return node ? std::optional(node.mapped()) : std::nullopt;
  }

  /// A list such as [1,0,1], as a mask.
  U32 takeBits(StringRef modifier, U32 absent) {
    std::optional<StringRef> list = take(modifier);
    U32 mask = list ? 0 : absent;
    for (size_t place = 0; list && 2 * place + 2 < list->size(); ++place)
      mask |= ((*list)[2 * place + 1] == '1' ? 1 : 0) << place;
    return mask;
  }

  std::string name;
  std::vector<StringRef> operands;
  std::map<StringRef, StringRef> modifiers;
};

class Decoder {
public:
  explicit Decoder(const Kernel &kernel) : kernel(kernel) {}

  void add(StringRef line, uint32_t address, const uint8_t *encoding) {
    prototype = {.address = address, .text = line.str()};
    positions[address] = static_cast<int>(code.size());
    auto [first, second] = line.split(" :: ");
    Syntax syntax(first);
    for (const std::string &key : {syntax.name, prototype.text})
      if (auto found = opcodes().find(key); found != opcodes().end() && found->second.run == nullptr)
        return;
    if (!second.empty())
      return addTogether(parseDual(first), parseDual(second));
    if (syntax.name.starts_with("v_pk_"))
      return addTogether(parsePacked(syntax, /*isHigh=*/false), parsePacked(syntax, /*isHigh=*/true));
    // The text spells out a swizzle's pattern, which is simpler as it is encoded.
    bool isSwizzle = syntax.name == "ds_swizzle_b32";
    if (isSwizzle)
      syntax.take("offset");
    if (syntax.name == "s_branch" || syntax.name.starts_with("s_cbranch"))
      branches.push_back(code.size());
    code.push_back(parse(syntax));
    if (isSwizzle)
      code.back().offsets[0] = encoding[0] | encoding[1] << 8;
  }

  std::vector<Instruction> finish() {
    for (size_t position : branches) {
      Instruction &branch = code[position];
      auto target = positions.find(branch.address + 4 + 4 * static_cast<I16>(branch.operands[0].number));
      if (target == positions.end())
        throw Fault("'" + branch.text + "' goes to no instruction of the kernel");
      branch.offsets[0] = target->second;
    }
    code.push_back({.run = [](Wave &, const Instruction &) { throw Fault("the wave ran past the kernel's end"); }});
    return std::move(code);
  }

private:
  Operand parseRegisters(StringRef text) const {
    Operand operand{text.front() == 'v' ? Kind::Vector : Kind::Scalar};
    text = text.drop_front();
    operand.isHigh = text.consume_back(".h");
    text.consume_back(".l");
    auto [first, last] = text.trim("[]").split(':');
    operand.number = parseInteger(first);
    operand.count = last.empty() ? 1 : parseInteger(last) - operand.number + 1;
    if (operand.kind == Kind::Vector && operand.number + operand.count > kernel.vectorCount)
      throw Fault("the kernel's descriptor asks for only " + std::to_string(kernel.vectorCount) + " vector registers");
    return operand;
  }

  Operand parsePlain(StringRef text) const {
    static const std::map<StringRef, int> named = {
        {"vcc", vcc}, {"vcc_lo", vcc}, {"vcc_hi", vcc + 1}, {"null", nullRegister},
        {"m0", m0},   {"exec", exec},  {"exec_lo", exec},   {"exec_hi", exec + 1},
        {"scc", scc}};
    if (auto found = named.find(text); found != named.end())
      return {.kind = Kind::Scalar, .number = found->second, .count = text == "vcc" || text == "exec" ? 2 : 1};
    if (text == "off")
      return {};
    if (text.starts_with("v") || text.starts_with("s"))
      return parseRegisters(text);
    if (double real = 0; text.contains('.') && !text.getAsDouble(real))
      return {.kind = Kind::Real, .real = real};
    return {.kind = text.contains('x') ? Kind::Literal : Kind::Integer, .number = parseInteger(text)};
  }

  Operand parseOperand(StringRef text) const {
    bool isNegated = (text.size() > 1 && !llvm::isDigit(text[1]) && text.consume_front("-")) ||
                     (text.consume_front("neg(") && text.consume_back(")"));
    bool isAbsolute = text.consume_front("|") && text.consume_back("|");
    Operand operand = parsePlain(text);
    operand.isNegated = isNegated;
    operand.isAbsolute = isAbsolute;
    return operand;
  }

  /// A lane mask that the syntax leaves out is as wide as the wave.
  Operand parseImplicit(StringRef text) const {
    Operand operand = parsePlain(text);
    operand.count = std::min(operand.count, kernel.waveSize / passLanes);
    return operand;
  }

  /// `op_sel` picks the half of each source and then of the result. A mixed operation has f16 where `op_sel_hi` says.
  static void selectHalves(Syntax &syntax, std::vector<Operand> &operands) {
    bool isMixed = syntax.name.starts_with("v_fma_mix");
    U32 high = syntax.takeBits("op_sel", 0) | (syntax.name == "v_fma_mixhi_f16" ? 8 : 0);
    U32 widened = isMixed ? syntax.takeBits("op_sel_hi", 0) : 0;
    for (size_t place = 0; place < operands.size(); ++place) {
      Operand &operand = operands[(place + 1) % operands.size()];
      operand.isHigh |= (high >> place & 1) != 0;
      operand.isWidened = (widened >> place & 1) != 0;
    }
  }

  Instruction parse(Syntax syntax) const {
    Instruction instruction = prototype;
    instruction.clamps = syntax.take("clamp").has_value();
    if (syntax.name.starts_with("global_atomic") && !syntax.take("glc"))
      syntax.name += " without a result";
    auto found = opcodes().find(syntax.name);
    if (instruction.clamps && found != opcodes().end() && !found->second.givesReal)
      found = opcodes().find(syntax.name + " clamp");
    if (found == opcodes().end())
      throw Fault("the opcode is unknown");
    const Opcode &opcode = found->second;
    instruction.run = opcode.run;

    std::vector<Operand> operands;
    for (StringRef text : syntax.operands)
      operands.push_back(parseOperand(text));
    selectHalves(syntax, operands);
    if (!opcode.before.empty())
      operands.insert(operands.begin(), parseImplicit(opcode.before));
    if (!opcode.after.empty())
      operands.push_back(opcode.after == "result" ? operands.front() : parseImplicit(opcode.after));
    if (std::ssize(operands) != opcode.operandCount)
      throw Fault("this form of the opcode is unknown");
    llvm::copy(operands, instruction.operands);

    instruction.offsets[0] = parseInteger(syntax.take("offset").value_or(syntax.take("offset0").value_or("0")));
    instruction.offsets[1] = parseInteger(syntax.take("offset1").value_or("0"));
    for (const char *cachePolicy : {"glc", "slc", "dlc"})
      syntax.take(cachePolicy);
    if (!syntax.modifiers.empty())
      throw Fault("the modifier " + syntax.modifiers.begin()->first.str() + " is unknown");
    return instruction;
  }

  Instruction parseDual(StringRef text) const {
    Syntax syntax(text);
    syntax.name.erase(1, strlen("_dual"));
    if (syntax.name == "v_cndmask_b32")
      syntax.operands.emplace_back("vcc_lo");
    return parse(syntax);
  }

  /// One half of a packed operation, as the 16-bit operation of the same name.
  Instruction parsePacked(Syntax syntax, bool isHigh) const {
    syntax.name.erase(1, strlen("_pk"));
    if (!syntax.name.ends_with("f16") && (syntax.name.starts_with("v_add") || syntax.name.starts_with("v_sub")))
      syntax.name.insert(strlen("v_add"), "_nc");
    U32 halves[] = {syntax.takeBits("op_sel", 0), syntax.takeBits("op_sel_hi", 7)};
    U32 signs[] = {syntax.takeBits("neg_lo", 0), syntax.takeBits("neg_hi", 0)};
    Instruction instruction = parse(syntax);
    instruction.operands[0].isHigh = isHigh;
    for (size_t source = 0; source + 1 < syntax.operands.size(); ++source) {
      instruction.operands[source + 1].isHigh = (halves[isHigh] >> source & 1) != 0;
      instruction.operands[source + 1].isNegated = (signs[isHigh] >> source & 1) != 0;
    }
    return instruction;
  }

  /// Both read their sources before either writes.
  void addTogether(Instruction first, const Instruction &second) {
    Operand result = first.operands[0];
    bool isRead = llvm::any_of(llvm::drop_begin(second.operands), [&](const Operand &source) {
      return source.kind == Kind::Vector && source.number == result.number;
    });
    if (isRead)
      first.operands[0].number = spareVector;
    code.insert(code.end(), {first, second});
    if (!isRead)
      return;
    Instruction &move = code.emplace_back(prototype);
    move.run = opcodes().at(result.number == second.operands[0].number ? "v_mov_b16" : "v_mov_b32").run;
    move.operands[0] = result;
    move.operands[1] = first.operands[0];
  }

  const Kernel &kernel;
  Instruction prototype;
  std::vector<Instruction> code;
  /// Where in `code` each address starts.
  std::map<uint32_t, int> positions;
  std::vector<size_t> branches;
};

} // namespace

std::vector<Instruction> decode(std::span<const uint8_t> bytes, const Kernel &kernel) {
  opcodes();
  std::string features = "+real-true16,+wavefrontsize" + std::to_string(kernel.waveSize);
  std::unique_ptr<void, decltype(&LLVMDisasmDispose)> disassembler(
      LLVMCreateDisasmCPUFeatures("amdgcn-amd-amdhsa", "gfx1100", features.c_str(), nullptr, 0, nullptr, nullptr),
      LLVMDisasmDispose);
  Decoder decoder(kernel);
  for (size_t address = 0, size = 0; address < bytes.size(); address += size) {
    char text[256] = "";
    size = LLVMDisasmInstruction(disassembler.get(), const_cast<uint8_t *>(&bytes[address]), bytes.size() - address,
                                 address, text, sizeof text);
    try {
      if (size == 0)
        throw Fault("the bytes are no instruction");
      decoder.add(StringRef(text).trim(), address, &bytes[address]);
    } catch (const Fault &fault) {
      throw Fault(kernel.name + "+" + std::to_string(address) + " '" + StringRef(text).trim().str() +
                  "': " + fault.what());
    }
  }
  return decoder.finish();
}

} // namespace onnxrule::emulator
