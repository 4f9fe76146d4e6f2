// SFPI's interface for one lane: a vFloat is that lane's float, and v_if is a branch.
//
// What is one instruction on the chip is a call of __sfpu_op, which the compiler turns back into that instruction. The
// rest is plain C++. Moves across lanes have no meaning here, so they are refused.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "costmodel_instructions.h"

#define sfpi_inline __attribute__((always_inline)) inline

namespace sfpi {

enum class LRegs : std::uint8_t { LReg0, LReg1, LReg2, LReg3, LReg4, LReg5, LReg6, LReg7, LRegCount };
enum class DataLayout { Default, FSrcB, F32, F16a, F16b, I32, U32, U16, SM32, SM16, M32, LO16, HI16 };
enum class ExponentMode { Unbiased, Biased, Debias = Unbiased, NoDebias = Biased };
enum class MantissaMode { WithUnitBit, FractionOnly, ImplicitOne = WithUnitBit };
enum class RoundMode { Nearest, NearestStochastic, Zero, NearestAway = 0, NearestEven = 0, Stochastic = 1 };
enum class ShiftMode { Logical, Arithmetic };
enum class LZMode { All, IgnoreSign = 4 };
enum class LdexpMode { Correct, Fast };
enum class FractionalHalf { Low, High };
enum class RecipMode { All, IfNegative };
enum class LutSign { Update, Retain = 4 };
enum class LutMode { Fp32x3, Fp16x6_HWM3 = 2, Fp16x6_HWM4, Fp16x3 = 10, Fp8x3 };

namespace impl_ {

#ifdef ARCH_WORMHOLE
constexpr bool is_wormhole = true;
#else
constexpr bool is_wormhole = false;
#endif
constexpr unsigned sign = 1u << 31, still_mode = is_wormhole ? 3 : 7;

struct sfpu_t { unsigned word; };
struct vVal {
    unsigned word = 0;
    sfpu_t get() const { return {word}; }
};

template <class T, class... Bases> concept one_of = (std::is_base_of_v<Bases, T> || ...);
template <class T> concept whole = std::is_integral_v<T> || (std::is_enum_v<T> && std::is_convertible_v<T, int>);

constexpr unsigned bits_of(float number) { return __builtin_bit_cast(unsigned, number); }
constexpr float float_of(unsigned word) { return __builtin_bit_cast(float, word); }

template <class... Operands> sfpi_inline sfpu_t op(unsigned word, Operands... operands) {
    return {__sfpu_op(word, operands.get().word...)};
}

}  // namespace impl_

// ---- Types

struct sFloat16b {
    std::uint16_t half;
    explicit sFloat16b(float number) : half(impl_::bits_of(number) >> 16) {}
    explicit sFloat16b(double number) : sFloat16b(float(number)) {}
    explicit sFloat16b(impl_::whole auto pattern) : half(pattern) {}
    unsigned get() const { return half; }
};
struct sFloat16a {
    std::uint16_t half;
    explicit sFloat16a(impl_::whole auto pattern) : half(pattern) {}
    unsigned get() const { return half; }
};
using s2vFloat16a = sFloat16a;
using s2vFloat16b = sFloat16b;

struct vFloat : impl_::vVal {
    vFloat() = default;
    vFloat(impl_::sfpu_t raw) : vVal{raw.word} {}
    vFloat(float number) : vVal{impl_::bits_of(number)} {}
    vFloat(sFloat16b number) : vVal{number.get() << 16} {}
    vFloat(sFloat16a number) : vVal{number.get() >> 15 << 31 | (((number.get() & 0x7FFF) << 13) + (112u << 23))} {}
    float lane() const { return impl_::float_of(word); }
};

struct vInt;
struct vUInt : impl_::vVal {
    vUInt() = default;
    vUInt(impl_::sfpu_t raw) : vVal{raw.word} {}
    vUInt(impl_::whole auto number) : vVal{unsigned(number)} {}
    vUInt(const vInt &other);
};
struct vInt : impl_::vVal {
    vInt() = default;
    vInt(impl_::sfpu_t raw) : vVal{raw.word} {}
    vInt(impl_::whole auto number) : vVal{unsigned(number)} {}
    vInt(const vUInt &other) : vVal{other.word} {}
};
inline vUInt::vUInt(const vInt &other) : vVal{other.word} {}
struct vSMag : impl_::vVal {
    vSMag() = default;
    explicit vSMag(impl_::sfpu_t raw) : vVal{raw.word} {}
    explicit vSMag(unsigned pattern) : vVal{pattern} {}
};

#define COSTMODEL_NARROWER(Name, Base, Scalar)                  \
    struct Name : Base {                                        \
        Name() = default;                                       \
        explicit Name(impl_::sfpu_t raw) : Base(raw) {}         \
        explicit Name(Scalar number) : Base(number) {}          \
        explicit Name(const Base &wider) : Base(wider) {}       \
    };
COSTMODEL_NARROWER(vFloat16a, vFloat, sFloat16a)
COSTMODEL_NARROWER(vFloat16b, vFloat, sFloat16b)
COSTMODEL_NARROWER(vMag, vUInt, unsigned)
COSTMODEL_NARROWER(vUInt16, vMag, unsigned)
COSTMODEL_NARROWER(vUInt8, vUInt16, unsigned)
COSTMODEL_NARROWER(vSMag16, vSMag, unsigned)
COSTMODEL_NARROWER(vSMag8, vSMag16, unsigned)

template <class To> sfpi_inline To as(const auto &value) { return To(value.get()); }
template <class To> sfpi_inline To reinterpret(const auto &value) { return To(value.get()); }

// ---- Conditions

struct vBool {
    bool holds, holds_if_near;  // The second takes a difference's sign for the order of two integers.
    explicit vBool(bool holds) : holds(holds), holds_if_near(holds) {}
    vBool(bool holds, bool holds_if_near) : holds(holds), holds_if_near(holds_if_near) {}
    vBool(const impl_::one_of<vInt, vUInt, vSMag> auto &value) : vBool(value.word != 0) {}
    operator vInt() const { return int(holds); }
};
sfpi_inline vBool operator&&(vBool a, vBool b) { return {bool(a.holds & b.holds), bool(a.holds_if_near & b.holds_if_near)}; }
sfpi_inline vBool operator||(vBool a, vBool b) { return {bool(a.holds | b.holds), bool(a.holds_if_near | b.holds_if_near)}; }
sfpi_inline vBool operator!(vBool a) { return {!a.holds, !a.holds_if_near}; }
sfpi_inline vBool nearby(vBool a) { return vBool(a.holds_if_near); }

// Each arm has a label of its own, so that v_and can leave it from any depth.
#define COSTMODEL_ARM { __label__ costmodel_skip; {
#define COSTMODEL_NEXT_ARM }} goto costmodel_done; costmodel_skip:; } COSTMODEL_ARM
#define v_and(...) do { if (!::sfpi::vBool(__VA_ARGS__).holds) goto costmodel_skip; } while (0)
#define v_if(...) { __label__ costmodel_done; COSTMODEL_ARM v_and(__VA_ARGS__); {
#define v_elseif(...) COSTMODEL_NEXT_ARM v_and(__VA_ARGS__); {
#define v_else COSTMODEL_NEXT_ARM {
#define v_endif }} costmodel_skip:; } costmodel_done:; }
#define v_block COSTMODEL_ARM
#define v_endblock } costmodel_skip:; }

// ---- Registers

namespace impl_ {

template <class Type> struct ConstantRegister {
    unsigned number;
    sfpu_t get() const { return {__sfpu_get(number)}; }
    operator Type() const { return Type(get()); }
    void operator=(Type value) const { __sfpu_set(number, value.word); }
};

struct Register {
    unsigned number;
    sfpu_t get() const { return {__sfpu_get(number)}; }
    template <one_of<vVal> Type> operator Type() const { return Type(get()); }
    void operator=(const vVal &value) const { __sfpu_set(number, value.word); }
    void in_use() const {}
};
struct RegisterFile {
    Register operator[](LRegs number) const { return {unsigned(number)}; }
};

sfpi_inline sfpu_t other_integer_form(vVal value) {
    return {value.word & sign ? sign - value.word : value.word};
}

template <class Type> constexpr DataLayout own_layout =
    one_of<Type, vFloat16a> ? DataLayout::F16a : one_of<Type, vFloat16b> ? DataLayout::F16b
  : one_of<Type, vFloat> ? DataLayout::FSrcB : one_of<Type, vUInt16> ? DataLayout::U16
  : one_of<Type, vSMag16> ? DataLayout::SM16
  : one_of<Type, vSMag> || (one_of<Type, vInt> && is_wormhole) ? DataLayout::SM32 : DataLayout::I32;

template <DataLayout Layout = DataLayout::Default> struct Row {
    unsigned address, address_mode = still_mode;

    template <class Type> static constexpr DataLayout layout = Layout == DataLayout::Default ? own_layout<Type> : Layout;
    // Wormhole's format 12 converts between the two integer forms. Blackhole needs instructions for it.
    template <class Type> static constexpr bool converts =
        (one_of<Type, vInt> && layout<Type> == DataLayout::SM32) || (one_of<Type, vSMag> && layout<Type> == DataLayout::I32);
    template <class Type> static constexpr unsigned format() {
        constexpr unsigned formats[] = {0, 0, 3, 1, 2, 4, 4, 6, 4, 8, 4, 9, 7};
        return converts<Type> && is_wormhole ? 12 : formats[unsigned(layout<Type>)];
    }
    template <class Type> static sfpu_t converted(sfpu_t raw) {
        return converts<Type> && !is_wormhole ? other_integer_form({raw.word}) : raw;
    }

    template <DataLayout Other = Layout> Row<Other> mode(int chosen = -1) const {
        return {address, chosen < 0 ? address_mode : unsigned(chosen)};
    }
    template <one_of<vVal> Type> operator Type() const {
        return Type(converted<Type>({__sfpu_load(TT_OP_SFPLOAD(0, format<Type>(), address_mode, address))}));
    }
    template <one_of<vVal> Type> void operator=(const Type &value) const {
        __sfpu_store(TT_OP_SFPSTORE(0, format<Type>(), address_mode, address), converted<Type>(value.get()).word);
    }
    template <class Type> void operator=(const ConstantRegister<Type> &value) const { *this = Type(value.get()); }
    template <class Number> requires std::is_floating_point_v<Number> || std::is_same_v<Number, sFloat16b>
    void operator=(Number value) const { *this = vFloat(value); }
    void operator=(whole auto value) const { *this = vFloat(float(value)); }
    void operator=(const Row &other) const { const vFloat value = other; *this = value; }
};
struct Dst {
    Row<> operator[](int vector) const { return {unsigned(2 * vector) & 0x3FF}; }
    void operator+=(int vectors) const { TT_INCRWC(0, 2 * vectors, 0, 0); }
    void operator++() const { *this += 1; }
    void operator++(int) const { *this += 1; }
};

}  // namespace impl_

constexpr impl_::Dst dst_reg;
constexpr impl_::RegisterFile l_reg;
constexpr impl_::ConstantRegister<vFloat> vConst0p8373{8}, vConstFloatPrgm0{12}, vConstFloatPrgm1{13}, vConstFloatPrgm2{14};
constexpr impl_::ConstantRegister<vInt> vConstIntPrgm0{12}, vConstIntPrgm1{13}, vConstIntPrgm2{14}, vConstTileId{15};
#define COSTMODEL_FIXED(name, number) constexpr struct { operator vFloat() const { return number; } } name;
COSTMODEL_FIXED(vConst0, 0.0f)
COSTMODEL_FIXED(vConst1, 1.0f)
COSTMODEL_FIXED(vConstNeg1, -1.0f)

struct lreg_pressure {};

// ---- Floats

sfpi_inline vFloat operator+(vFloat a) { return a; }
sfpi_inline vFloat operator-(vFloat a) { return -a.lane(); }
#define COSTMODEL_FLOAT_OPERATOR(symbol)                                                          \
    sfpi_inline vFloat operator symbol(vFloat a, vFloat b) {                                      \
        _Pragma("clang fp contract(fast)") return a.lane() symbol b.lane();                       \
    }                                                                                             \
    sfpi_inline vFloat &operator symbol##=(vFloat &a, vFloat b) { return a = a symbol b; }
COSTMODEL_FLOAT_OPERATOR(+)
COSTMODEL_FLOAT_OPERATOR(-)
COSTMODEL_FLOAT_OPERATOR(*)

// The unit compares floats by the bits of their difference, or of the first if the second is zero.
#define COSTMODEL_FLOAT_COMPARE(symbol) \
    sfpi_inline vBool operator symbol(vFloat a, vFloat b) { return vBool(__sfpu_fdiff(a.word, b.word) symbol 0); }
#define COSTMODEL_COMPARES(each) each(==) each(!=) each(<) each(<=) each(>) each(>=)
COSTMODEL_COMPARES(COSTMODEL_FLOAT_COMPARE)

namespace impl_ {
using sfpi::operator+, sfpi::operator-, sfpi::operator*;
using sfpi::operator==, sfpi::operator!=, sfpi::operator<, sfpi::operator<=, sfpi::operator>, sfpi::operator>=;
}

// ---- Integers

namespace impl_ {

template <class T> concept integers = one_of<T, vInt, vUInt, vSMag, ConstantRegister<vInt>>;
template <class A, class B> concept integer_pair =
    (integers<A> && (integers<B> || whole<B>)) || (whole<A> && integers<B>);
template <class T> concept is_signed = one_of<T, vInt, ConstantRegister<vInt>>;
template <class T> concept is_unsigned = one_of<T, vUInt> && !one_of<T, vMag>;
template <class A, class B> using Sum =
    std::conditional_t<(is_signed<A> || is_signed<B>) && !is_unsigned<A> && !is_unsigned<B>, vInt, vUInt>;
template <class A, class B> using Masked =
    std::conditional_t<one_of<A, vMag> && (whole<B> || one_of<B, vMag>), vMag, Sum<A, B>>;

template <class T> sfpi_inline unsigned word_of(const T &value) {
    if constexpr (whole<T>) return unsigned(value);
    else return value.get().word;
}

// Left by a signed count, or right by its negation.
template <class Count> sfpi_inline sfpu_t shifted(vVal value, const Count &count, bool is_arithmetic) {
    if constexpr (whole<Count>) {
        const unsigned right = -int(count) & 31;
        if (int(count) >= 0) return {value.word << (count & 31)};
        return {is_arithmetic ? unsigned(int(value.word) >> right) : value.word >> right};
    } else if (is_arithmetic) {
        return op(TT_OP_SFPSHFT(0, 0, 0, 2), count, value);
    } else {
        return op(TT_OP_SFPSHFT2(0, 0, 0, 5), count, value);
    }
}

}  // namespace impl_

#define COSTMODEL_INTEGER_OPERATOR(symbol, Result)                                               \
    template <class A, class B> requires impl_::integer_pair<A, B>                               \
    sfpi_inline impl_::Result<A, B> operator symbol(const A &a, const B &b) {                    \
        return impl_::Result<A, B>(impl_::sfpu_t{impl_::word_of(a) symbol impl_::word_of(b)});   \
    }                                                                                            \
    template <impl_::one_of<vInt, vUInt> A, class B> requires impl_::integer_pair<A, B>          \
    sfpi_inline A &operator symbol##=(A &a, const B &b) { return a = as<A>(a symbol b); }
COSTMODEL_INTEGER_OPERATOR(+, Sum)
COSTMODEL_INTEGER_OPERATOR(-, Sum)
COSTMODEL_INTEGER_OPERATOR(&, Masked)
COSTMODEL_INTEGER_OPERATOR(|, Sum)
COSTMODEL_INTEGER_OPERATOR(^, Sum)

template <impl_::integers A> sfpi_inline auto operator+(const A &a) { return a + 0; }
template <impl_::integers A> sfpi_inline auto operator-(const A &a) { return 0 - a; }
template <impl_::integers A> sfpi_inline auto operator~(const A &a) { return a ^ -1; }
template <impl_::integers A, class B> requires impl_::integer_pair<A, B>
sfpi_inline impl_::Sum<A, int> operator<<(const A &a, const B &count) {
    return impl_::shifted({impl_::word_of(a)}, count, false);
}
template <impl_::integers A, class B> requires impl_::integer_pair<A, B>
sfpi_inline impl_::Masked<A, int> operator>>(const A &a, const B &count) {
    return impl_::Masked<A, int>(impl_::shifted({impl_::word_of(a)}, -count, impl_::is_signed<A>));
}
template <impl_::one_of<vInt, vUInt> A> sfpi_inline A &operator<<=(A &a, const auto &count) { return a = as<A>(a << count); }
template <impl_::one_of<vInt, vUInt> A> sfpi_inline A &operator>>=(A &a, const auto &count) { return a = as<A>(a >> count); }
template <impl_::one_of<vFloat, vInt, vUInt> A> sfpi_inline A operator++(A &a) { return a += 1; }
template <impl_::one_of<vFloat, vInt, vUInt> A> sfpi_inline A operator--(A &a) { return a -= 1; }
template <impl_::one_of<vFloat, vInt, vUInt> A> sfpi_inline A operator++(A &a, int) { return std::exchange(a, a + 1); }
template <impl_::one_of<vFloat, vInt, vUInt> A> sfpi_inline A operator--(A &a, int) { return std::exchange(a, a - 1); }

#define COSTMODEL_INTEGER_COMPARE(symbol)                                                        \
    template <class A, class B> requires impl_::integer_pair<A, B>                               \
    sfpi_inline vBool operator symbol(const A &a, const B &b) {                                  \
        const unsigned x = impl_::word_of(a), y = impl_::word_of(b);                             \
        const bool is_signed = impl_::is_signed<A> || (!impl_::is_unsigned<A> && impl_::is_signed<B>); \
        return {is_signed ? int(x) symbol int(y) : x symbol y, int(x - y) symbol 0};             \
    }
COSTMODEL_COMPARES(COSTMODEL_INTEGER_COMPARE)

}  // namespace sfpi

#include "costmodel_sfpi_library.h"
