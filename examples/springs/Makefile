CXXFLAGS = -O2 -g
OBJECTS = main.o sheet.o

springs: $(OBJECTS)
	$(CXX) $(OBJECTS) -o $@

$(OBJECTS): sheet.h
