package plugin

import (
	"context"
	"errors"
	"fmt"

	// These register the protocols' descriptors, for providers that serve none.
	_ "github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server"
	_ "github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plugsafe/plugsafe/internal/tfproto"
)

// A Method is a call of the provider protocol, by its name in protocol 6.
type Method protoreflect.Name

// The methods that the probe calls.
const (
	GetSchema         Method = "GetProviderSchema"
	ValidateProvider  Method = "ValidateProviderConfig"
	Configure         Method = "ConfigureProvider"
	ValidateResource  Method = "ValidateResourceConfig"
	Plan              Method = "PlanResourceChange"
	Apply             Method = "ApplyResourceChange"
	Read              Method = "ReadResource"
	Import            Method = "ImportResourceState"
	ValidateData      Method = "ValidateDataResourceConfig"
	ReadData          Method = "ReadDataSource"
	ValidateEphemeral Method = "ValidateEphemeralResourceConfig"
	OpenEphemeral     Method = "OpenEphemeralResource"
	CallFunction      Method = "CallFunction"
)

var namesInProtocol5 = map[Method]protoreflect.Name{
	GetSchema:        "GetSchema",
	ValidateProvider: "PrepareProviderConfig",
	Configure:        "Configure",
	ValidateResource: "ValidateResourceTypeConfig",
	ValidateData:     "ValidateDataSourceConfig",
}

// A Protocol is the version of the provider protocol that one binary speaks.
type Protocol struct {
	Version int
	service protoreflect.ServiceDescriptor
}

// Protocol asks the provider for its protocol. Those from before 2020 do not
// say, and need no more than the one that this program was built with.
func (p *Process) Protocol(ctx context.Context) (Protocol, error) {
	name := protoreflect.FullName("tfplugin" + p.version + ".Provider")
	protocol := Protocol{Version: int(p.version[0] - '0')}
	if file, err := p.reflect(ctx, name); err == nil {
		protocol.service = file.Services().ByName(name.Name())
	}
	if protocol.service != nil {
		return protocol, nil
	}
	builtIn, err := protoregistry.GlobalFiles.FindDescriptorByName(name)
	protocol.service, _ = builtIn.(protoreflect.ServiceDescriptor)
	return protocol, err
}

//nolint:staticcheck // Every go-plugin that serves reflection serves v1alpha, and only recent ones serve v1.
func (p *Process) reflect(ctx context.Context, service protoreflect.FullName) (protoreflect.FileDescriptor, error) {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	stream, err := reflection.NewServerReflectionClient(p.conn).ServerReflectionInfo(ctx)
	if err != nil {
		return nil, err
	}
	question := &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: string(service)}
	if err := stream.Send(&reflection.ServerReflectionRequest{MessageRequest: question}); err != nil {
		return nil, err
	}
	answer, err := stream.Recv()
	files := answer.GetFileDescriptorResponse().GetFileDescriptorProto()
	if len(files) == 0 {
		return nil, errors.Join(err, errors.New("no descriptor"))
	}
	var file descriptorpb.FileDescriptorProto
	if err := proto.Unmarshal(files[0], &file); err != nil {
		return nil, err
	}
	// Its only import is the timestamp, which the probe never reads.
	return protodesc.FileOptions{AllowUnresolvable: true}.New(&file, protoregistry.GlobalFiles)
}

// A Request is a message for one method. Its setters pass over a field that the
// provider's version of the protocol does not have yet.
type Request struct {
	Method     Method
	descriptor protoreflect.MethodDescriptor
	message    protoreflect.Message
}

// Request returns an empty request. The provider's schema must show that it has the method.
func (p Protocol) Request(m Method) Request {
	name := protoreflect.Name(m)
	if old, renamed := namesInProtocol5[m]; renamed && p.Version == 5 {
		name = old
	}
	method := p.service.Methods().ByName(name)
	r := Request{m, method, dynamicpb.NewMessage(method.Input())}
	if f := tfproto.Field(r.message, "client_capabilities"); f != nil {
		capabilities := Request{message: r.message.Mutable(f).Message()}
		capabilities.set("write_only_attributes_allowed", protoreflect.ValueOfBool(true))
	}
	return r
}

// Name returns the method's name on the wire.
func (r Request) Name() string { return string(r.descriptor.Name()) }

func (r Request) set(name protoreflect.Name, v protoreflect.Value) Request {
	if f := tfproto.Field(r.message, name); f != nil {
		r.message.Set(f, v)
	}
	return r
}

// Text sets a string.
func (r Request) Text(name protoreflect.Name, text string) Request {
	return r.set(name, protoreflect.ValueOfString(text))
}

// Value sets a DynamicValue to msgpack, or adds one to a list of them.
func (r Request) Value(name protoreflect.Name, packed []byte) Request {
	f := tfproto.Field(r.message, name)
	if f == nil {
		return r
	}
	value := r.message.Mutable(f)
	if f.IsList() {
		value = value.List().AppendMutable()
	}
	Request{message: value.Message()}.set("msgpack", protoreflect.ValueOfBytes(packed))
	return r
}

// Carry sets a field to one of an earlier response.
func (r Request) Carry(name protoreflect.Name, from protoreflect.Message, source protoreflect.Name) Request {
	if f := tfproto.Field(from, source); f != nil && from.Has(f) {
		r.set(name, from.Get(f))
	}
	return r
}

// Call makes a call, and returns its response.
func (p *Process) Call(ctx context.Context, r Request) (protoreflect.Message, error) {
	response := dynamicpb.NewMessage(r.descriptor.Output())
	return response, p.invoke(ctx, r, response)
}

// Tell makes a call, and saves the time to decode its response.
func (p *Process) Tell(ctx context.Context, r Request) error {
	return p.invoke(ctx, r, &emptypb.Empty{})
}

func (p *Process) invoke(ctx context.Context, r Request, response proto.Message) error {
	path := fmt.Sprintf("/%s/%s", r.descriptor.Parent().FullName(), r.descriptor.Name())
	return p.conn.Invoke(ctx, path, r.message.Interface(), response)
}
