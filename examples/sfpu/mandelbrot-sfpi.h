// For how many iterations each point stays inside the circle of radius 2, in SFPI C++.
// Real parts are in Dst's tile 0, imaginary parts in tile 1, and the counts replace the real parts.
#include "sfpi.h"

using namespace sfpi;

template <int ITERATIONS = 64, int ROWS = 32>
inline void mandelbrot() {
    for (int row = 0; row < ROWS; row++) {
        vFloat real = dst_reg[0];
        vFloat imaginary = dst_reg[32];
        vFloat x = real;
        vFloat y = imaginary;
        vFloat count = 0;
        for (int i = 0; i < ITERATIONS; i++) {
            v_if (x * x + y * y < 4.f) {
                vFloat next = x * x - y * y + real;
                y = 2.f * x * y + imaginary;
                x = next;
                count += 1.f;
            }
            v_endif;
        }
        dst_reg[0] = count;
        dst_reg++;
    }
}
