// Landing pads on most systems, and funclets on Windows.
struct Guard { ~Guard(); };
struct Shape { virtual int area() const; };
void risky(int);

template <class T> struct Box { T value; T twice() const { return value + value; } };

int guarded(const Shape &shape, int (Shape::*member)() const) {
  Guard outer;
  try {
    Guard inner;
    risky(shape.area());
  } catch (int code) {
    return code;
  } catch (...) {
    risky((shape.*member)());
    throw;
  }
  static int once = Box<int>{shape.area()}.twice();
  return once;
}

void quiet() noexcept { risky(1); }
