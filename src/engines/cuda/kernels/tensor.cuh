#pragma once

#ifdef __CUDA_ARCH__
#define GRADMARK_UNROLL _Pragma("unroll")
#define GRADMARK_ROLLED _Pragma("unroll 1")
#endif

// A kernel's operands. All but their addresses are literals, so the branches on types and on absent operands cost
// nothing. Arithmetic is always in fp32.
namespace gradmark::cuda::kernels {

// The numbers are those of DType.
enum class Type { kFp32 = 0, kBf16 = 2, kFp16 = 3, kInt8 = 4, kUint8 = 7 };

template <class T, int V>
struct alignas(sizeof(T) * V < 16 ? sizeof(T) * V : 16) Vector {
  T items[V];

  __device__ __forceinline__ T& operator[](int i) { return items[i]; }
  __device__ __forceinline__ T operator[](int i) const { return items[i]; }
};

// V neighbouring channels of one row, which move in one access.
template <int V>
using Pack = Vector<float, V>;

// The first of a pair of 16-bit numbers is in the low half of their word.
#ifdef __CUDA_ARCH__
__device__ __forceinline__ float from_fp16(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

__device__ __forceinline__ unsigned short to_fp16(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#endif

// To the nearest, and to the even one of two.
__device__ __forceinline__ unsigned to_bf16(float value) {
  const unsigned bits = __float_as_uint(value);
  return value != value ? 0x7fffU : (bits + 0x7fffU + (bits >> 16 & 1U)) >> 16;
}

__device__ __forceinline__ unsigned narrow_pair(Type type, float first, float second) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  unsigned word;
  if (type == Type::kBf16) {
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(first), "f"(second));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(first), "f"(second));
  }
  return word;
#else
  if (type == Type::kBf16) return to_bf16(first) | to_bf16(second) << 16;
  return to_fp16(first) | static_cast<unsigned>(to_fp16(second)) << 16;
#endif
}

__device__ __forceinline__ float widen(Type type, unsigned word, int half) {
  if (type == Type::kBf16) return __uint_as_float(half == 0 ? word << 16 : word & 0xffff0000U);
  return from_fp16(static_cast<unsigned short>(word >> 16 * half));
}

// A server's weight, without its scale, from a word that holds `in_word` of them. One or two are of that type. Four are
// in int8, and eight in int4 with 8 added.
__device__ __forceinline__ float weight_in(Type type, int in_word, unsigned word, int place) {
  if (in_word == 1) return __uint_as_float(word);
  if (in_word == 2) return widen(type, word, place);
  // An integer in the low bits of 2^23 needs no conversion, which is slow.
  if (in_word == 4) return __uint_as_float(0x4b000000U | ((word >> 8 * place & 0xffU) ^ 0x80U)) - 8388736.0F;
  return __uint_as_float(0x4b000000U | (word >> 4 * place & 0xfU)) - 8388616.0F;
}

struct Tensor {
  void* data;
  bool present;
  Type type;
  // From one row to the next, in elements.
  int pitch;
  // What 1 stands for, in an integer type.
  float scale;

  __device__ __forceinline__ explicit operator bool() const { return present; }

  template <class T>
  __device__ __forceinline__ T& at(int row = 0, int channel = 0) const {
    return static_cast<T*>(data)[static_cast<long long>(row) * pitch + channel];
  }

  // An absent tensor is all `otherwise`.
  template <int V>
  __device__ __forceinline__ Pack<V> load(int row, int channel, float otherwise = 0) const {
    Pack<V> pack;
    if (!present) {
      GRADMARK_UNROLL for (int v = 0; v < V; ++v) pack[v] = otherwise;
    } else if (type == Type::kFp32) {
      pack = vector_at<float, float, V>(row, channel);
    } else if (type == Type::kInt8 || type == Type::kUint8) {
      const auto bytes = vector_at<unsigned char, unsigned char, V>(row, channel);
      GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
        pack[v] = scale * static_cast<float>(type == Type::kInt8 ? static_cast<signed char>(bytes[v]) : bytes[v]);
      }
    } else if constexpr (V == 1) {
      pack[0] = widen(type, at<unsigned short>(row, channel), 0);
    } else {
      const auto words = vector_at<unsigned short, unsigned, V / 2>(row, channel);
      GRADMARK_UNROLL for (int v = 0; v < V; ++v) pack[v] = widen(type, words[v / 2], v % 2);
    }
    return pack;
  }

  // An absent tensor takes nothing.
  template <int V>
  __device__ __forceinline__ void store(int row, int channel, const Pack<V>& pack) const {
    if (!present) return;
    if (type == Type::kFp32) {
      vector_at<float, float, V>(row, channel) = pack;
    } else if (type == Type::kInt8 || type == Type::kUint8) {
      const float least = type == Type::kInt8 ? -128 : 0;
      Vector<unsigned char, V> bytes;
      GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
        bytes[v] = static_cast<unsigned char>(__float2int_rn(fminf(fmaxf(pack[v] * (1 / scale), least), least + 255)));
      }
      vector_at<unsigned char, unsigned char, V>(row, channel) = bytes;
    } else if constexpr (V == 1) {
      at<unsigned short>(row, channel) = static_cast<unsigned short>(narrow_pair(type, pack[0], 0));
    } else {
      Vector<unsigned, V / 2> words;
      GRADMARK_UNROLL for (int v = 0; v < V; v += 2) words[v / 2] = narrow_pair(type, pack[v], pack[v + 1]);
      vector_at<unsigned short, unsigned, V / 2>(row, channel) = words;
    }
  }

  __device__ __forceinline__ float get(int row, int channel) const { return load<1>(row, channel)[0]; }
  __device__ __forceinline__ void set(int row, int channel, float value) const { store<1>(row, channel, {{value}}); }

  template <class Element, class Item, int kItems>
  __device__ __forceinline__ Vector<Item, kItems>& vector_at(int row, int channel) const {
#ifndef __CUDA_ARCH__
    // A GPU would stop at it.
    if (reinterpret_cast<unsigned long long>(&at<Element>(row, channel)) % alignof(Vector<Item, kItems>) != 0)
      misaligned();
#endif
    return reinterpret_cast<Vector<Item, kItems>&>(at<Element>(row, channel));
  }
};

}  // namespace gradmark::cuda::kernels
