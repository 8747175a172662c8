// Writes the HIP double's code objects, in the format of LLVM's AMDGPU guide.

#include "../code_object.h"

#include <elf.h>

#include <cstring>

namespace {

constexpr uint32_t METADATA_NOTE = 32;

// MessagePack, always in its 32-bit forms.
std::string packed(uint8_t tag, size_t number) { return char(tag) + bytes_of(__builtin_bswap32(number)); }
std::string packed_number(size_t number) { return packed(0xce, number); }
std::string packed_text(const std::string &text) { return packed(0xdb, text.size()) + text; }

std::string packed_list(const std::vector<std::string> &items) {
    std::string all = packed(0xdd, items.size());
    for (const std::string &item : items) all += item;
    return all;
}

std::string packed_map(const std::vector<std::pair<std::string, std::string>> &entries) {
    std::string all = packed(0xdf, entries.size());
    for (const auto &[key, value] : entries) all += packed_text(key) + value;
    return all;
}

// Returns the contents of the metadata note: the target, and each kernel's name and parameter
// sizes.
std::string metadata_of(const CodeObject &code) {
    const auto argument = [](size_t size, const char *kind) {
        return packed_map({{".size", packed_number(size)}, {".value_kind", packed_text(kind)}});
    };
    std::vector<std::string> kernels;
    for (const KernelDescription &kernel : code.kernels) {
        std::vector<std::string> arguments;
        for (size_t size : kernel.parameter_sizes) arguments.push_back(argument(size, "by_value"));
        arguments.push_back(argument(4, "hidden_block_count_x"));
        kernels.push_back(packed_map(
            {{".args", packed_list(arguments)}, {".name", packed_text(kernel.symbol)}, {".symbol", packed_text(kernel.symbol + ".kd")}}));
    }
    return packed_map({{"amdhsa.kernels", packed_list(kernels)}, {"amdhsa.target", packed_text(TARGET_PREFIX + code.target)}});
}

std::string padded(std::string bytes, size_t multiple) { return bytes.append(-bytes.size() % multiple, '\0'); }

// Appends a name to a string table, and returns its offset.
uint32_t add_name(std::string &table, const std::string &name) {
    table += name + '\0';
    return table.size() - name.size() - 1;
}

}  // namespace

std::string to_elf(const CodeObject &code) {
    enum { CONSTANTS = CUBIN_SECTION + 1, VARIABLES, NOTE, SYMBOLS, NAMES, SECTION_COUNT };

    std::string names(1, '\0'), symbols = bytes_of(Elf64_Sym{});
    const auto add_symbol = [&](const std::string &name, uint16_t section) {
        symbols += bytes_of(Elf64_Sym{add_name(names, name), ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT), STV_PROTECTED, section, 0, 0});
    };
    for (const KernelDescription &kernel : code.kernels) add_symbol(kernel.symbol + ".kd", CONSTANTS);
    for (const std::string &variable : code.variables) add_symbol(variable, VARIABLES);
    add_symbol("__hip_cuid_0", VARIABLES);

    std::string file(sizeof(Elf64_Ehdr), '\0');
    Elf64_Shdr sections[SECTION_COUNT] = {};
    const auto add_section = [&](int index, const char *name, uint32_t type, const std::string &contents) {
        const uint32_t name_at = add_name(names, name);
        sections[index] = {name_at, type, 0, 0, file.size(), contents.size(), 0, 0, 4, 0};
        file = padded(file + contents, 16);
    };
    const std::string metadata = metadata_of(code), owner("AMDGPU", sizeof "AMDGPU");
    const Elf64_Nhdr note = {uint32_t(owner.size()), uint32_t(metadata.size()), METADATA_NOTE};
    add_section(TARGET_SECTION, ".target", SHT_PROGBITS, code.target + '\0');
    add_section(CUBIN_SECTION, ".cubin", SHT_PROGBITS, code.cubin);
    add_section(CONSTANTS, ".rodata", SHT_PROGBITS, "");
    add_section(VARIABLES, ".bss", SHT_NOBITS, "");
    add_section(NOTE, ".note", SHT_NOTE, bytes_of(note) + padded(owner, 4) + padded(metadata, 4));
    add_section(SYMBOLS, ".symtab", SHT_SYMTAB, symbols);
    // `names` is passed by reference, so the section's contents include its own name.
    add_section(NAMES, ".strtab", SHT_STRTAB, names);
    sections[SYMBOLS].sh_link = NAMES;
    sections[SYMBOLS].sh_info = 1;
    sections[SYMBOLS].sh_entsize = sizeof(Elf64_Sym);

    Elf64_Ehdr header = {};
    memcpy(header.e_ident, ELFMAG, SELFMAG);
    header.e_ident[EI_CLASS] = ELFCLASS64;
    header.e_ident[EI_DATA] = ELFDATA2LSB;
    header.e_ident[EI_VERSION] = header.e_version = EV_CURRENT;
    header.e_type = ET_DYN;
    header.e_machine = EM_AMDGPU;
    header.e_ehsize = sizeof header;
    header.e_shoff = file.size();
    header.e_shentsize = sizeof(Elf64_Shdr);
    header.e_shnum = SECTION_COUNT;
    header.e_shstrndx = NAMES;
    return file.replace(0, sizeof header, bytes_of(header)) + bytes_of(sections);
}
